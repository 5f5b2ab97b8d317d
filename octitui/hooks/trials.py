"""Tries a hook on a sample or on what really happened, dry or for real."""

import asyncio
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from octitui.agent.session import Session
from octitui.errors import FileError, OctituiError, SetupError
from octitui.hooks import occurrences as about
from octitui.hooks import schedules
from octitui.hooks.definition import Hook, HookFile, TriggerType, subject_of
from octitui.hooks.matching import why_not
from octitui.hooks.occurrences import Occurrence
from octitui.hooks.plans import Plan, plan
from octitui.hooks.reader import used_variables
from octitui.hooks.runs import Run
from octitui.hooks.store import Entry
from octitui.hooks.templates import MISSING, look_up

if TYPE_CHECKING:
    from octitui.hooks.service import Hooks

PAST_EVENTS, PAST_SESSIONS = 200, 10
_OPEN_ENDED = ("webhook.body.", "webhook.headers.", "tool.args.")


class Past(NamedTuple):
    at: float
    event: Occurrence


class Rehearsal(NamedTuple):
    refusal: str  # why the hook would not fire
    plan: Plan | None

    def __str__(self) -> str:
        if not self.plan:
            return f"It would not fire. {self.refusal}"
        return "\n".join(filter(None, [f"{self.plan.heading}:", self.plan.text, self.plan.warning]))


def rehearse(file: HookFile, event: Occurrence) -> Rehearsal:
    """Nothing is run or sent. Call it in a thread."""
    try:
        refusal = why_not(file, event)
        return Rehearsal(refusal, None if refusal else plan(file.action, event))
    except OctituiError as error:
        return Rehearsal(str(error), None)


async def run_for_real(hooks: "Hooks", hook: Hook, event: Occurrence) -> Entry:
    """Even if the hook is off. It is logged, and counts towards none of the hook's limits."""
    runner, run = await hooks.runner(), Run(hook, event, "manual_test")
    if refusal := await asyncio.to_thread(why_not, hook.file, event):
        return await runner.log(run, "skipped", refusal)
    return await runner.carry_out(run)


async def logged_event(hooks: "Hooks", entry: int) -> Occurrence:
    if not (event := await (await hooks.runner()).store.event_of(entry)):
        raise SetupError(f"The log has no event for entry {entry}. See `octitui hooks log`.")
    return event


def read_event(file: HookFile, path: Path, text: str) -> Occurrence:
    """JSON with the trigger's variables. For a webhook, it may be the body alone."""
    try:
        given = json.loads(text)
        msgspec.json.decode(text)  # which is stricter, but names no line
    except (ValueError, RecursionError) as error:
        problem = f"This must be JSON: {getattr(error, 'msg', error)}."
        raise FileError(path, getattr(error, "lineno", 1), problem) from error
    subject, values = subject_of(file.trigger.type), sample(file).values
    if isinstance(given, dict) and isinstance(given.get(subject), dict):
        values |= given | {subject: values[subject] | given[subject]}
    elif subject == "webhook":
        values["webhook"]["body"] = given
    else:
        raise FileError(path, 1, f'Write it as in {{"{subject}": {{…}}}}.')
    values.pop("type", None)
    return Occurrence(file.trigger.type, values)


def sample(file: HookFile) -> Occurrence:
    """An event that meets the conditions where it can, and has the values that are used."""
    trigger = file.trigger
    chosen = (*trigger.roles, *trigger.tools, *trigger.channel_types, "")[0].lower()
    chosen = chosen.replace("*", "sample").replace("webchat", "chat")
    failed = trigger.type == "agent_failed"
    agent = {"id": "n2", "role": "coding", "topic": "build", "output": "A sample answer."}
    agent |= {"status": "tool_error" if failed else "ok", "error": "A sample error." * failed}
    values: dict[str, Any]
    match subject_of(trigger.type):
        case "schedule":
            times = schedules.next_times(trigger, time.time(), 1) or [schedules.moment(trigger)]
            values = about.about_slot(trigger, times[0])
        case "webhook":
            values = about.about_webhook(trigger.route, {}, {})
        case "message":
            values = about.about_message("A sample message.", chosen or "chat", "current", "user")
        case "agent":
            values = {"agent": agent | {"role": chosen or "coding"}}
        case _:
            call = {"name": chosen or "shell", "args": {}, "result": "A sample result."}
            values = {"tool": call, "agent": agent}
    for each in file.conditions:
        step = {"gt": 1, "lt": -1}.get(each.operator)
        wanted = next(iter(each.value), "")
        if each.operator == "matches":  # right for plain words and for choices among them
            wanted = wanted.replace("\\b", "").split("|")[0].strip("^$()").replace("\\", "")
            wanted = f"sample{wanted}" if each.value[0].startswith("\\.") else wanted
        _put(values, each.field, float(wanted) + step if step else wanted)
    for _, path in used_variables(file.action):
        if path.startswith(_OPEN_ENDED) and look_up(values, path) is MISSING:
            _put(values, path, f"sample-{path.rpartition('.')[2]}")
    return Occurrence(trigger.type, values)


def _put(values: dict[str, Any], path: str, value: Any) -> None:
    *parents, last = (path.lower() if path.startswith("webhook.headers") else path).split(".")
    for key in parents:
        if not isinstance(values.get(key), dict):
            values[key] = {}
        values = values[key]
    if parents:
        values[last] = value


async def past_events(hooks: "Hooks", kind: TriggerType) -> list[Past]:
    """From the log, and from this folder's latest chats, where no hook need have seen them."""
    rows = await (await hooks.runner()).store.events(kind, PAST_EVENTS)
    found = await asyncio.to_thread(lambda: [Past(at, Occurrence.decode(e)) for at, e in rows])
    if kind not in ("webhook", "schedule"):
        journal = hooks.swarm.journal
        for summary in (await journal.sessions())[:PAST_SESSIONS]:
            await (session := Session(journal, "ask", summary.id)).load()
            found += [Past(at, Occurrence(kind, values)) for at, values in _within(session, kind)]
    return await asyncio.to_thread(_latest_distinct, found)


def _latest_distinct(found: list[Past]) -> list[Past]:
    """Several hooks may have logged one event, and its chat has it too."""
    distinct = {each.event.encode(): each for each in sorted(found, key=lambda each: each.at)}
    return sorted(distinct.values(), key=lambda each: -each.at)[:PAST_EVENTS]


def _within(session: Session, kind: TriggerType) -> Iterator[tuple[float, dict[str, Any]]]:
    for node in filter(about.is_agent, session.state.agents.values()):
        if kind == "message_received" and not node.parent:
            for said in node.said_by_user:
                yield node.start.at, about.about_message(said.text, "chat", session.id, "user")
        elif kind in ("agent_started", about.ending_of(node)):
            yield node.ended_at or node.start.at, about.about_agent(node)
        for step in node.tool_steps if subject_of(kind) == "tool" else ():
            happened = {"tool_executed": step.started_at, "permission_requested": step.approval}
            if happened.get(kind, True):
                result = step.output if kind == "tool_executed" else ""
                yield step.ended_at or node.start.at, about.about_call(step, result)
