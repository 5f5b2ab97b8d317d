"""Knowledge and tool families."""

from msgspec import Struct


class KnowledgeSettings(Struct, frozen=True):
    pass
