from octitui.config.store import Config


class Sandboxes:
    def __init__(self, config: Config) -> None:
        self._config = config

    async def close(self) -> None:
        pass
