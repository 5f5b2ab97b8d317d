"""The server."""

from typing import Annotated

from msgspec import Meta, Struct


class GatewaySettings(Struct, frozen=True):
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 3002
    hosts: tuple[str, ...] = ()  # further names under which it is reached, as through a proxy
    origins: tuple[str, ...] = ()  # of the web pages that may call it
    skills: tuple[str, ...] | None = None  # those that it serves; by default the bundled ones
    cloud_url: str = ""  # another octitui, to sync skills from
