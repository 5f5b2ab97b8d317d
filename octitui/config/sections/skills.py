"""Skills."""

from msgspec import Struct


class SkillSettings(Struct, frozen=True):
    pass


class ExecutionSettings(Struct, frozen=True):
    pass


class EvolutionSettings(Struct, frozen=True):
    pass


class RatingSettings(Struct, frozen=True):
    pass


class HubSettings(Struct, frozen=True):
    pass
