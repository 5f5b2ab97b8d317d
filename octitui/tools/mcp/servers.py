from octitui.agent.parts import Parts


class McpServers:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
