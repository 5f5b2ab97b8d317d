"""The sandbox."""

from msgspec import Struct


class SandboxSettings(Struct, frozen=True):
    pass
