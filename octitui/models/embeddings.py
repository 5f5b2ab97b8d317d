from octitui.config.store import Config
from octitui.models.client import Models


class Embedder:
    def __init__(self, config: Config, models: Models) -> None:
        self._config, self._models = config, models

    async def close(self) -> None:
        pass
