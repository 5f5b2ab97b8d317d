"""Hooks and chat channels."""

from msgspec import Struct


class HookSettings(Struct, frozen=True):
    pass


class TelegramSettings(Struct, frozen=True):
    pass


class SlackSettings(Struct, frozen=True):
    pass


class N8nSettings(Struct, frozen=True):
    pass
