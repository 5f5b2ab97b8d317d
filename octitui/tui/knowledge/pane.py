from octitui.tui.pane import Pane


class KnowledgePane(Pane):
    tab = "knowledge"
