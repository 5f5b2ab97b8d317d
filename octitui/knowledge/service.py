from octitui.agent.parts import Parts
from octitui.models.embeddings import Embedder


class Knowledge:
    def __init__(self, parts: Parts, embedder: Embedder) -> None:
        self._parts, self._embedder = parts, embedder
