"""What a session may do if a hook, a chat channel or a remote caller started it."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from octitui.config.paths import Paths
from octitui.config.rules import Rule
from octitui.display import well_formed
from octitui.journal.state import SessionState

PART = "access"  # the source of such a session's first part
_Stored = tuple[str, str, tuple[str, ...] | None, tuple[str, ...]]


class Access(NamedTuple):
    name: str  # as the Swarm pane shows it, such as "hook review"
    workspace: Path
    tools: tuple[str, ...] | None = None  # as a role lists them; None leaves it to the roles
    allow: tuple[Rule, ...] = ()  # in place of the user's
    # Whether someone answers its approvals. None: the user does, if there is one.
    attended: bool | None = False

    def encode(self) -> str:
        stored = self.name, well_formed(str(self.workspace)), self.tools, [*map(str, self.allow)]
        return msgspec.json.encode(stored).decode()


def own_folders(paths: Paths) -> Path:
    """The one place in home where agents may write: it holds the workspaces of such sessions."""
    return paths.home / "workspaces"


def stored_access(state: SessionState) -> Access | None:
    """It stays with a session that the user opens, resumes or replays. A file cannot bring one."""
    is_foreign = state.origin and state.origin.is_foreign
    has_one = state.parts and state.parts[0].source == PART and not is_foreign
    return _decode(state.parts[0].text) if has_one else None


@lru_cache(64)
def _decode(text: str) -> Access:
    name, workspace, tools, allow = msgspec.json.decode(text, type=_Stored)
    return Access(name, Path(workspace), tools, tuple(map(Rule, allow)), attended=None)
