"""Sessions that are made from others. The one that they come from never changes."""

import asyncio

from msgspec import Struct

from octitui.agent.session import Session
from octitui.agent.snapshots import Snapshots
from octitui.agent.undoing import Undoing, plan_undo, restore
from octitui.errors import OctituiError
from octitui.journal.events import FilesRestored, Forked
from octitui.journal.nodes import AgentNode
from octitui.journal.recordings import Recording

_COPIED_AT_ONCE = 2000


async def copy_into(session: Session, recording: Recording, fork: Forked) -> None:
    """Give a new session all that came before `fork.turn`. None of it counts as spend."""
    session.record(fork)
    for number, event in enumerate(recording.before(recording.state.agents.get(fork.turn)), 1):
        session.record(event, quietly=True)
        if number % _COPIED_AT_ONCE == 0:
            await asyncio.sleep(0)


def name_after(session: Session, recording: Recording, kind: str) -> None:
    session.journal.set_title(session.id, f"{kind}: {recording.state.turns[0].start.task}")


class Rewind(Struct, frozen=True):
    """Back to just before a turn, files included."""

    recording: Recording
    turn: AgentNode
    undoing: Undoing

    @classmethod
    async def plan(cls, snapshots: Snapshots, recording: Recording, turn: str) -> "Rewind":
        turns = recording.state.turns
        root = recording.state.agents[turn].root
        nodes = [node for each in turns[turns.index(root) :] for node in each.subtree()]
        steps = [step for node in nodes for step in node.tool_steps]
        return cls(recording, root, await plan_undo(snapshots, steps))

    async def apply(self, snapshots: Snapshots, session: Session, overwrite: bool) -> None:
        """Into a new `session`. Files in conflict are left alone, unless `overwrite` is set."""
        files = self.undoing.files.items()
        chosen = {name: v for name, v in files if overwrite or name not in self.undoing.conflicts}
        fork = Forked("rewind", self.recording.id, self.turn.id, self.recording.is_foreign)
        async with session.locked():
            await copy_into(session, self.recording, fork)
            name_after(session, self.recording, "Rewound")
            session.record(FilesRestored(chosen))
            await session.commit()  # the way back is saved before a file is touched
            await restore(snapshots, chosen)


async def undo_fork(snapshots: Snapshots, session: Session) -> str:
    """Put files back as they were before a rewind or a redo. Returns the session to go back to."""
    fork = session.state.origin
    if not fork or fork.kind == "import":
        raise OctituiError(
            "This chat did not come from a rewind or a redo, so there is none to undo."
        )
    live = [s for node in session.state.agents.values() for s in node.tool_steps if not s.replayed]
    undoing = await plan_undo(snapshots, live, restorations=session.state.restorations)
    if undoing.conflicts:
        names = ", ".join(undoing.conflicts)
        raise OctituiError(f"Nothing was undone, since you have changed these files: {names}.")
    await restore(snapshots, undoing.files)
    return fork.source
