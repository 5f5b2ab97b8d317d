from octitui.tui.pane import Pane


class HooksPane(Pane):
    tab = "hooks"
