"""Skills: where they are found, how they run and evolve, and the services that share them."""

from typing import Annotated

from msgspec import Meta, Struct

Positive = Annotated[int, Meta(ge=1)]


class LoadSettings(Struct, frozen=True):
    extra_dirs: tuple[str, ...] = ()
    other_tools: bool = True


class SkillSettings(Struct, frozen=True):
    load: LoadSettings = LoadSettings()
    off: tuple[str, ...] = ()
    roles: dict[str, tuple[str, ...]] = {}  # each role's skills


class ExecutionSettings(Struct, frozen=True):
    max_retries: Positive = 3
    timeout_ms: Positive = 30_000


class EvolutionSettings(Struct, frozen=True):
    enabled: bool = False
    auto_apply_safe: bool = True
    signal_threshold: Positive = 10
    feedback_threshold: Positive = 3
    stale_days: Positive = 30
    max_history_snapshots: Positive = 20


class RatingSettings(Struct, frozen=True):
    gist_id: str = ""
    api_url: str = "https://api.github.com"


class HubSettings(Struct, frozen=True):
    url: str = "https://clawhub.ai"
