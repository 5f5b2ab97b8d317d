"""Hooks and chat channels. Their tokens are variables, so that they are masked like all keys."""

from typing import Annotated

from msgspec import Meta, Struct


class HookSettings(Struct, frozen=True):
    port: Annotated[int, Meta(ge=0)] = 3005  # for webhooks


class ChatSettings(Struct, frozen=True):
    url: str = ""
    users: tuple[str, ...] = ()  # the only ones who may talk to the bot
    workspace: str = ""  # by default a folder of the channel's own


class TelegramSettings(ChatSettings, frozen=True):
    url: str = "https://api.telegram.org"


class SlackSettings(ChatSettings, frozen=True):
    url: str = "https://slack.com/api"


class N8nSettings(Struct, frozen=True):
    url: str = ""
