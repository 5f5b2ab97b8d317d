"""Which skills an agent is told about. A thousand cost no more prompt than twenty."""

import asyncio
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from msgspec import Struct

from octitui.agent.session import Session
from octitui.agent.setup import Part
from octitui.display import one_line, well_formed
from octitui.errors import FileError, OctituiError
from octitui.journal.nodes import AgentNode, Message
from octitui.journal.state import SessionState
from octitui.skills.skill import Skill
from octitui.skills.tools import GET, RUN, whole_text

if TYPE_CHECKING:
    from octitui.skills.service import Skills

LISTED, SHORTLIST = "skills", "skill shortlist"  # the sources of the parts
MAX_LISTED, MAX_SHORTLIST, MAX_FOR_SMALL = 20, 10, 3
SHOWN_DESCRIPTION, PATIENCE_SECONDS = 400, 2.0
SURE_BY_WORDS, SURE_BY_MEANING = 0.25, 0.4  # a small model calls whatever it is offered
GUIDE = f"""\
Skills are the user's own instructions and programs for particular jobs. When one fits the \
request, use it before anything else: call {RUN} if it is marked [run], and otherwise read it \
with {GET} and follow it. If none fits, go on without."""
_PINNED = "The user chose this skill. Follow it where it applies."
_SHORTLISTED = "Those that may fit come with each message."


class _Turn(Struct):
    """What a turn's prompts need from the disk."""

    whole: list[Part] = []
    lines: dict[str, str] = {}
    listed: list[str] = []  # for the root
    is_large: bool = False
    called: set[str] = set()  # by the user, as /name
    lent: set[str] = set()


class Offers:
    def __init__(self, skills: "Skills") -> None:
        self._skills = skills
        self._turns: WeakKeyDictionary[Session, _Turn] = WeakKeyDictionary()
        self._told: set[str] = set()

    def pinned(self, session: Session) -> tuple[str, ...]:
        return self._skills.scope(session).pinned or session.state.pinned_skills

    def chosen(self, session: Session) -> set[str]:
        """By the user, so that a model may use them even if they are hidden from it."""
        turn = self._turns.get(session, _Turn())
        return {*self.pinned(session), *turn.lines, *turn.called}

    def call(self, session: Session, name: str) -> None:
        self._turns.setdefault(session, _Turn()).called.add(name)

    def lend(self, session: Session, keys: dict[str, str]) -> None:
        """To the session's commands, for as long as the turn lasts."""
        new = {name: value for name, value in keys.items() if name not in session.variables}
        session.variables |= new
        self._turns.setdefault(session, _Turn()).lent.update(new)

    def assigned(self, role: str) -> list[str]:
        roles = self._skills.config.settings.skills.roles
        return [name.lower() for own in roles if own.lower() == role for name in roles[own]]

    async def prepare(self, session: Session) -> None:
        for name in self._turns.get(session, _Turn()).lent:
            session.variables.pop(name, None)
        self._turns[session] = await asyncio.to_thread(self._read, session)
        reach = self._skills.within_reach(session)
        for name in (name for name in self.pinned(session) if name not in reach):
            self._warn(session, f"{name} is pinned, but is off or gone. Unpin it: /pin {name}")

    async def warm_up(self, session: Session) -> None:
        if (await asyncio.to_thread(self._read, session)).is_large:
            router, embedder = await self._skills.router(), self._skills.embedder
            await router.keywords()
            if embedder.repository and embedder.is_available:  # so no request is made
                with suppress(OctituiError):
                    await router.rank("")

    def _read(self, session: Session) -> _Turn:
        self._skills.library.read()
        reach, pinned, turn = self._skills.within_reach(session), self.pinned(session), _Turn()
        for skill in filter(None, map(reach.get, pinned)):
            with suppress(FileError):
                text = f"{_PINNED}\n{whole_text(skill)}"
                turn.whole.append(Part(f"skill {skill.name}", self._safe(text)))
        offered = [name for name, skill in reach.items() if skill.for_models and name not in pinned]
        turn.is_large = len(offered) > MAX_LISTED
        turn.listed = [] if turn.is_large else offered
        roles = self._skills.config.settings.skills.roles
        names = {*turn.listed, *(name for role in roles for name in self.assigned(role.lower()))}
        turn.lines = self._lines(reach[name] for name in names if name in reach)
        return turn

    def _safe(self, text: str) -> str:
        return self._skills.config.secrets.mask(well_formed(text))

    def _lines(self, skills: Iterable[Skill]) -> dict[str, str]:
        from octitui.skills.readiness import Readiness

        readiness, lines = Readiness(self._skills.config), {}
        for skill in skills:
            marks = " [run]" * self._skills.library.is_program(skill)
            marks += " [not set up]" * bool(readiness.setup(skill))
            description = one_line(skill.description, SHOWN_DESCRIPTION)
            lines[skill.name] = self._safe(f"- {skill.name}{marks}: {description}")
        return lines

    def layers(
        self, session: Session, node: AgentNode, role: str, small: bool
    ) -> list[Part] | None:
        """For the system prompt. None if the agent has no skills, and needs no tools for them."""
        turn, is_root = self._turns.get(session, _Turn()), not node.parent
        names = [*self.assigned(role), *(turn.listed if is_root and not small else ())]
        lines = [turn.lines[name] for name in dict.fromkeys(names) if name in turn.lines]
        lines += [_SHORTLISTED] * (is_root and turn.is_large and not small)
        parts = [Part(LISTED, "\n".join([GUIDE, *lines]))] if lines else []
        parts += turn.whole if is_root else []
        has_some = parts or (is_root and (turn.called or any(_shortlists(session.state))))
        return parts if has_some else None

    async def shortlist(self, session: Session, message: str, small: bool) -> list[Part]:
        """It goes with the message, so that the system prompt stays the same."""
        turn, scope = self._turns.get(session, _Turn()), self._skills.scope(session)
        if not (turn.is_large or (small and turn.listed)):
            return []
        router = await self._skills.router()
        index = await (
            router.index(patience=PATIENCE_SECONDS) if turn.is_large else router.keywords()
        )
        index = await router.with_draft(index, scope.draft) if scope.draft else index
        ranking = await router.rank(message, index)
        self._warn(session, ranking.problem)
        sure = SURE_BY_MEANING if index.vectors is not None else SURE_BY_WORDS
        floor, limit = (sure, MAX_FOR_SMALL) if small else (ranking.floor, MAX_SHORTLIST)
        among = self._skills.within_reach(session).keys() - self.pinned(session)
        found = [skill for skill, score in ranking.best(limit, among) if score > floor]
        lines = await asyncio.to_thread(self._lines, found)
        seen = {line for text in _shortlists(session.state) for line in text.split("\n")}
        rows = [f"- {name}: as above" if line in seen else line for name, line in lines.items()]
        lead = GUIDE if small else "Skills that may fit, best first:"
        return [Part(SHORTLIST, "\n".join([lead, *rows]))] if rows else []

    def _warn(self, session: Session, problem: str) -> None:
        if problem and problem not in self._told:
            self._told.add(problem)
            session.notice(problem, "warning")


def _shortlists(state: SessionState) -> Iterator[str]:
    """Those that the root's model can still see."""
    for entry in state.conversation.history:
        for number in entry.parts if isinstance(entry, Message) else ():
            if state.parts[number].source == SHORTLIST:
                yield state.parts[number].text


def names_in(listing: str) -> list[str]:
    return re.findall(r"(?m)^- ([\w-]+)(?: \[[\w ]+\])*:", listing)
