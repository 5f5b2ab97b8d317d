"""The `mcpServers` entries, from config.yaml and from mcp.json as other clients write it."""

import re
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from octitui.config.files import decode, read_bytes
from octitui.config.sections.tools import McpServer
from octitui.config.store import Config
from octitui.config.written_keys import keys_in
from octitui.errors import FileError, SetupError

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


def read_entries(config: Config) -> tuple[dict[str, McpServer], list[FileError]]:
    """By name in lower case. A project's beat the user's, once they are trusted.

    Any key that is written in them is masked from then on.
    """
    entries: dict[str, McpServer] = {}
    problems, paths = [], config.paths
    for folder in filter(None, (paths.home, paths.project)):
        path = folder / "mcp.json"
        try:
            data = read_bytes(path) if path.exists() else b""
            if data and (folder == paths.home or config.trust.covers(path, data)):
                entries |= _parse(path, decode(path, data))
        except FileError as error:
            problems.append(error)
    entries |= config.settings.mcp_servers
    for entry in entries.values():
        config.secrets.hide(keys_in(entry))
    named = {name.lower(): entry for name, entry in entries.items()}
    return {name: entry for name, entry in named.items() if not entry.disabled}, problems


@lru_cache(4)  # it is read before each turn, and json5 takes over 10 ms for a kilobyte
def _parse(path: Path, text: str) -> dict[str, McpServer]:
    import json5

    try:
        document = json5.loads(text) if text.strip() else {"mcpServers": {}}
    except (ValueError, RecursionError) as error:
        line = re.match(r"<string>:(\d+) (.*)", str(error))
        number, cause = (int(line[1]), line[2]) if line else (1, "It nests too deep")
        raise FileError(path, number, f"This is not JSON. {cause}.") from error
    listed = isinstance(document, dict) and document.get("mcpServers", document.get("servers"))
    if not isinstance(listed, dict):
        raise FileError(path, 1, 'Put the servers in {"mcpServers": {"name": {…}}}.')
    entries = {}
    for name, entry in listed.items():
        try:
            entries[name] = msgspec.convert(entry, McpServer, strict=False)
        except msgspec.ValidationError as error:
            number = text.count("\n", 0, max(0, text.find(f'"{name}"'))) + 1
            raise FileError(path, number, f'In "{name}": {error}') from error
    return entries


def resolved(entry: McpServer, config: Config) -> McpServer:
    """With ${NAME} and ${NAME:-default} filled in, and the workspace as the default folder."""
    workspace = config.paths.workspace

    def value(match: re.Match[str]) -> str:
        name, default = match.groups()
        found = str(workspace) if name == "workspaceFolder" else config.secrets.get(name) or default
        if found is None:
            raise SetupError(f"It needs {name}. {config.secrets.how_to_change(name)}")
        return found

    def fill(text: str) -> str:
        filled = _VARIABLE.sub(value, text)
        return f"{Path.home()}{filled[1:]}" if filled.startswith("~/") else filled

    return replace(
        entry,
        command=fill(entry.command),
        args=tuple(map(fill, entry.args)),
        env={name: fill(text) for name, text in entry.env.items()},
        cwd=str(workspace / fill(entry.cwd)),
        url=fill(entry.url),
        headers={name: fill(text) for name, text in entry.headers.items()},
    )
