"""The sandbox."""

from typing import Annotated

from msgspec import Meta, Struct


class SandboxSettings(Struct, frozen=True):
    image: str = "python:3.13-slim"
    network: bool = False
    memory_mb: Annotated[int, Meta(ge=32)] = 1024  # its files count too
    processes: Annotated[int, Meta(ge=8)] = 256
    cpus: Annotated[float, Meta(ge=0.1)] = 1
    build_network: str = "default"  # the Docker network on which requirements are installed
