from octitui.tui.pane import Pane


class ProtocolsPane(Pane):
    tab = "protocols"
