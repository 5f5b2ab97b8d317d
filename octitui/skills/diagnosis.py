"""Where a skill ranks for a request, and why it did not fire. No chat model is called."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from octitui.display import one_line
from octitui.errors import FileError
from octitui.journal.nodes import AgentNode, Message, ModelStep
from octitui.journal.state import SessionState
from octitui.skills.cases import Request
from octitui.skills.keywords import content_words, terms
from octitui.skills.library import Entry, Shelf
from octitui.skills.offers import LISTED, MAX_LISTED, MAX_SHORTLIST, SHORTLIST, names_in
from octitui.skills.ranking import Index
from octitui.skills.router import Ranking, Router
from octitui.skills.service import Skills
from octitui.skills.skill import Match, Skill

ALIKE_IN_MEANING, ALIKE_IN_WORDS, SHOWN = 0.72, 0.5, 3
_VERDICTS = {"broken": "not parsed", "shadowed": "shadowed"}


class Placing(NamedTuple):
    request: Request
    place: int | None  # None: it scores too little to be offered
    score: float
    rival: Match | None  # the best of the other skills

    @property
    def is_right(self) -> bool:
        return (self.place == 1) == self.request.should_trigger

    def __str__(self) -> str:
        rival = f"{self.rival.name} {self.rival.score:.2f}" if self.rival else ""
        if self.place == 1:
            return f"#1 at {self.score:.2f}" + f", ahead of {rival}" * bool(rival)
        place = f"#{self.place} at {self.score:.2f}" if self.place else "not offered"
        return place + f", goes to {rival}" * bool(rival)


class Explanation(NamedTuple):
    verdict: str
    details: list[str]

    def __str__(self) -> str:
        return "\n".join([f"{self.verdict.capitalize()}.", *self.details])


def _placing(ranking: Ranking, name: str, request: Request) -> Placing:
    others = (each for each in ranking.best(2) if each.name != name and each.score > ranking.floor)
    return Placing(request, ranking.place_of(name), ranking.score_of(name), next(others, None))


async def placings(
    router: Router, index: Index, name: str, requests: Sequence[Request]
) -> list[Placing]:
    return [_placing(await router.rank(each.query, index), name, each) for each in requests]


def too_alike(index: Index, name: str) -> list[Match]:
    """Skills that a router could hardly tell from this one, each with how alike it is."""
    card = index.cards[row := index.rows[name]]
    if index.vectors is not None:
        found, least = index.best(index.likeness(index.vectors[row]), SHOWN + 1), ALIKE_IN_MEANING
    else:
        own, least = set(terms(card.skill.description)), ALIKE_IN_WORDS
        near = index.best(index.scores(card.heading, None), SHOWN + 1)
        theirs = ((skill, set(terms(skill.description))) for skill, _ in near)
        found = [
            Match(skill, len(own & words) / len(own | words | {""})) for skill, words in theirs
        ]
    return [each for each in found if each.name != name and each.score >= least]


def entry_named(shelf: Shelf, name: str) -> Entry:
    """A path tells apart skills of one name."""
    path = Path(name).expanduser().resolve() if "/" in name else None
    owners = (
        e
        for e in shelf.entries
        if path and path in (e.skill.folder.resolve(), e.skill.file.resolve())
    )
    return next(owners, None) or shelf.entry(name)


async def explain(
    skills: Skills, name: str, query: str, past: tuple[SessionState, AgentNode] | None = None
) -> Explanation:
    """`past` is the turn in which the request was made, if it was."""
    shelf = await skills.library.shelf()
    skill, _, bar, reason = await asyncio.to_thread(entry_named, shelf, name)
    if bar:
        return Explanation(_VERDICTS.get(bar, "not eligible"), [reason])
    notes = [
        f"The copy at {each.skill.path} is not used. {each.reason}"
        for each in shelf.entries
        if each.skill.name == skill.name and each.skill is not skill
    ]
    if not skill.for_models:
        hidden = f"It says disable-model-invocation: true, so only /{skill.name} starts it."
        return Explanation("not eligible", [hidden, *notes])
    try:
        setup = await asyncio.to_thread(skills.tools.setup, skill)
    except FileError as error:
        return Explanation("not parsed", [str(error), *notes])
    ranking = await (await skills.router()).rank(query)
    details = [*_standing(ranking, skill, query), *filter(None, [ranking.problem]), *notes]
    if setup:
        return Explanation("not eligible", [setup.message, *details])
    if past and skill.name in (used := skills.used_in(past[1])):
        return Explanation("it fired", details)
    if past and skill.name in _offered(*past):
        instead = f"used {', '.join(used)}" if used else "used no skill"
        fix = "Say in its description when to use it, in the words of such a request."
        return Explanation(
            "offered and passed over", [f"The model saw it, and {instead}. {fix}", *details]
        )
    details[:0] = ["It was not offered for that message. As things are now:"] * bool(past)
    place = ranking.place_of(skill.name)
    return Explanation(
        "ranked first" if place == 1 else "outranked" if place else "scores too low", details
    )


def _standing(ranking: Ranking, skill: Skill, query: str) -> list[str]:
    place, total, score = (
        ranking.place_of(skill.name),
        len(ranking.scores),
        ranking.score_of(skill.name),
    )
    ahead = [each for each in ranking.best(SHOWN) if each.score > max(score, ranking.floor)]
    if not place:
        lines = [f"It scores {score:.2f}, and needs more than {ranking.floor:g} to be ranked."]
    else:
        is_offered = total <= MAX_LISTED or place <= MAX_SHORTLIST
        fate = (
            "the model gets to choose it" if is_offered else f"the chat offers only {MAX_SHORTLIST}"
        )
        lines = [f"It is #{place} of {total:,}, at {score:.2f}, and {fate}."]
    lines += [f"  {m.score:.2f}  {m.name}: {one_line(m.skill.description, 55)}" for m in ahead]
    own = set(terms(ranking.source.cards[ranking.source.rows[skill.name]].text))
    lacking = [word for word in dict.fromkeys(content_words(query)) if not own & {*terms(word)}]
    if place != 1 and lacking:
        lines.append(f"Words of the request that its description lacks: {', '.join(lacking[:12])}.")
    return lines


def _offered(state: SessionState, turn: AgentNode) -> set[str]:
    steps = [step for step in turn.steps if isinstance(step, ModelStep)]
    numbers = {*turn.start.parts, *(number for step in steps for number in step.prompt.system)}
    parts = [state.parts[number] for number in numbers]
    texts = [part.text for part in parts if part.source in (LISTED, SHORTLIST)]
    asides = (entry for step in steps if step.is_aside for entry in step.history)
    texts += [entry.text for entry in asides if isinstance(entry, Message)]
    pinned = {
        part.source.removeprefix("skill ") for part in parts if part.source.startswith("skill ")
    }
    return pinned | {name for text in texts for name in names_in(text)}
