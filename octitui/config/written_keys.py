"""Finds the keys that people write straight into settings, as most MCP servers' manuals show."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import msgspec

from octitui.config.secrets import MASK_PREFIX, is_secret
from octitui.config.sections.tools import McpServer
from octitui.config.settings import Settings

_CARRIER = re.compile(r"(^|_)(AUTH|AUTHORIZATION|COOKIE|BEARER|PAT|PASS|PWD)$")
_NAMED = re.compile(r"""(?<![\w-])([\w-]+)"?\s*[=:]\s*"?(?=((?:Bearer |Basic )?[^\s&"]+))""", re.I)
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
_OPAQUE = re.compile(r"(?<![\w+=-])(?=[\w+=-]*\d)[\w+=-]{24,}")


def keys_in(server: McpServer) -> dict[str, str]:
    """The name that each key goes by."""
    found = {}
    for name, value in _named_values(server):
        plain, key = name.strip("-").replace("-", "_").upper(), value.strip().rpartition(" ")[2]
        if key and "${" not in key and (is_secret(plain) or _CARRIER.search(plain)):
            found[key] = name.strip("-")
    return found


def _named_values(server: McpServer) -> Iterator[tuple[str, str]]:
    yield from (*server.env.items(), *server.headers.items())
    for flag, value in pairwise(server.args):
        if re.fullmatch(r"--?[\w-]+", flag) and not value.startswith("--"):
            yield flag, value
    for text in (server.url, *server.args, *server.env.values()):
        yield from _NAMED.findall(text)
        yield from (("password", each) for each in _URL_PASSWORD.findall(text))


def for_showing(settings: Settings) -> Any:
    """As plain data. People paste this into bug reports, so whatever may be a key is masked."""
    shown = msgspec.to_builtins(settings, enc_hook=str)
    for name, server in settings.mcp_servers.items():
        keys = keys_in(server)
        named = [rf"(?<!\w){re.escape(key)}(?!\w)" for key in sorted(keys, key=len, reverse=True)]
        pattern = re.compile("|".join([*named, _OPAQUE.pattern]))
        shown["mcpServers"][name] = _masked(shown["mcpServers"][name], pattern)
    return _masked(shown, re.compile(r"(?<=://)[^\s/@]+(?=@)"))


def _masked(value: Any, pattern: re.Pattern[str]) -> Any:
    if isinstance(value, dict):
        return {name: _masked(each, pattern) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(each, pattern) for each in value]
    return pattern.sub(f"{MASK_PREFIX}KEY]", value) if isinstance(value, str) else value
