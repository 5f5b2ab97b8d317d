from octitui.tui.pane import Pane


class SkillsPane(Pane):
    tab = "skills"
