"""The server."""

from msgspec import Struct


class GatewaySettings(Struct, frozen=True):
    cloud_url: str = ""  # another octitui, to sync skills from
