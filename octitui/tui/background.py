"""The sessions that the engine runs beside the open chat: of hooks, channels and the server."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from octitui.agent.session import Session
from octitui.journal import events as e
from octitui.journal.nodes import AgentNode

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp

KEPT_FINISHED = 20
NAME_LENGTH = 4


def address(app: "OctituiApp", node: AgentNode) -> str:
    """How commands name the agent: "n2" in the open chat, and as in "3fa9/n2" beside it."""
    session = app.session_of(node)
    return node.id if session is app.session else f"{session.id[-NAME_LENGTH:]}/{node.id}"


class Background:
    def __init__(
        self, open_session: Callable[[], Session], on_event: Callable[[Session, e.Event], None]
    ) -> None:
        self._open_session, self._on_event = open_session, on_event
        self.sessions: list[Session] = []  # oldest first

    def watch(self, session: Session) -> None:
        session.listen(partial(self._hear, session))

    def _hear(self, session: Session, event: e.Event) -> None:
        if session is self._open_session():
            return
        if isinstance(event, e.AgentStarted) and session not in self.sessions:
            finished = [each for each in self.sessions if not each.busy]
            dropped = finished[:-KEPT_FINISHED]
            self.sessions = [*(each for each in self.sessions if each not in dropped), session]
        if session not in self.sessions:
            return
        # A hook may make a call of its own after each of the user's, and its log has them all.
        if isinstance(event, e.AgentFinished) and not session.state.model_steps:
            root = session.state.turns[-1]
            if root.start.is_command and root.id == event.agent:
                self.sessions.remove(session)
        self._on_event(session, event)

    def show(self, session: Session) -> Session:
        """Add one from the journal, unless it is here already."""
        known = next((each for each in self.sessions if each.id == session.id), None)
        if not known:
            self.sessions.append(session)
        return known or session
