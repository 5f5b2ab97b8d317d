"""What a hook would do, and what a run did. These are slow, so call them in a thread."""

import time
from collections.abc import Sequence

from octitui.display import as_json, count, duration, money, one_line
from octitui.hooks import schedules, trials
from octitui.hooks.definition import HookFile, subject_of
from octitui.hooks.managing import Summary, local_time, trigger_in_words
from octitui.hooks.matching import TOO_SLOW, why_not
from octitui.hooks.occurrences import Occurrence
from octitui.hooks.service import Hooks
from octitui.hooks.store import Entry
from octitui.hooks.templates import as_text
from octitui.hooks.trials import Past, Rehearsal
from octitui.tui.text.blocks import GAP, Block, code_blocks, text_blocks

SHOWN_PAST = 30
_STYLES = {"error": "error", "paused": "warning", "success": "success", "active": "primary"}
_SOURCES = {"hook": "fired", "recurring_task": "scheduled", "manual_test": "test"}
_GUIDES = {
    "hooks": "A hook acts by itself when something happens. It can guard a tool, lint after an "
    "edit, tell you of a failure, or start an agent on a webhook.\n\nPress n to pick a starter.",
    "tasks": "A recurring task sends a message or starts an agent on a schedule, while the app or "
    "`octitui start` runs.\n\nPress n to pick a starter, or ask for a reminder in the chat.",
    "log": "Each run is kept here, with its event and its result.\n\n"
    "To try a hook, choose it under 1 or 2, and press t.",
}


def guide_blocks(tab: str) -> list[Block]:
    return text_blocks(_GUIDES[tab])


def _section(title: str, *blocks: Block) -> list[Block]:
    return [GAP, *text_blocks(title, "heading"), *blocks] if blocks else []


def event_in_words(event: Occurrence) -> str:
    subject = subject_of(event.type)
    own = event.values.get(subject, {})
    keys = {
        "webhook": ("body",),
        "tool": ("name", "args"),
        "agent": ("role", "error", "output"),
        "message": ("channelType", "content"),
    }.get(subject, ("scheduledTime",))
    return one_line(" ".join(as_text(own.get(key, ""))[:400] for key in keys), 90)


def _when(hooks: Hooks, file: HookFile) -> str:
    trigger = file.trigger
    if trigger.type == "schedule":
        times = " · ".join(map(schedules.time_text, schedules.next_times(trigger, time.time())))
        return f"{trigger_in_words(file)}\nNext: {times or 'never again'}"
    if trigger.type == "webhook":
        port = hooks.parts.config.settings.hooks.port
        address = hooks.webhook_address or f"http://127.0.0.1:{port}/api/webhooks/"
        return f"POST {address}{trigger.route}"
    return trigger_in_words(file)


def rehearsal_blocks(tried: Rehearsal) -> list[Block]:
    if not tried.plan:
        return text_blocks(str(tried), "warning")
    blocks = text_blocks(tried.plan.heading, "strong") + text_blocks(tried.plan.text, margin=2)
    return blocks + (text_blocks(tried.plan.warning, "warning") if tried.plan.warning else [])


def event_blocks(event: Occurrence) -> list[Block]:
    return _section("Event", *code_blocks(as_json(event.values), "json"))


def preview_blocks(hooks: Hooks, file: HookFile, past: Sequence[Past]) -> list[Block]:
    """For the editor: when it fires, what it would have fired on, and what it would have sent."""
    has_details, verdicts = file.trigger.type in ("schedule", "webhook"), []
    blocks = text_blocks(_when(hooks, file), "primary") if has_details else []
    for each in past if file.trigger.type != "schedule" else ():
        verdicts.append((each, why := why_not(file, each.event)))
        if why == TOO_SLOW:
            break
    fired = [each for each, why in verdicts if not why]
    tally = f"It would have fired on {len(fired)} of {count(len(verdicts), 'past event')}. "
    source = f"On that of {local_time(fired[0].at)}:" if fired else "On a sample event:"
    style = "success" if fired else "warning" if verdicts else "muted"
    blocks += text_blocks(tally * bool(verdicts) + source, style)
    blocks += rehearsal_blocks(
        trials.rehearse(file, fired[0].event if fired else trials.sample(file))
    )
    rows = []
    for each, why in sorted(verdicts, key=lambda pair: bool(pair[1]))[:SHOWN_PAST]:
        line = f"{local_time(each.at)}  {why or event_in_words(each.event)}"
        rows += text_blocks(f"{'·' if why else '✓'} {line}", "muted" if why else "text")
    return blocks + _section("Past events", *rows)


def hook_blocks(hooks: Hooks, summary: Summary, entries: Sequence[Entry]) -> list[Block]:
    status, why = summary.standing
    blocks = [*text_blocks(why, _STYLES[status]), GAP] if why else []
    if not summary.hook:
        return [*blocks, *text_blocks("Press e to fix it.", "muted")]
    file, own = summary.hook.file, f"{summary.path}: "
    for warning in (each for each in hooks.warnings if each.startswith(own)):
        blocks += [*text_blocks(warning.removeprefix(own), "warning"), GAP]
    blocks += [*text_blocks(file.description), GAP] if file.description else []
    blocks += _section("When", *text_blocks(_when(hooks, file)))[1:]
    blocks += _section("Only if", *(b for each in file.conditions for b in text_blocks(str(each))))
    blocks += _section("On a sample", *rehearsal_blocks(trials.rehearse(file, trials.sample(file))))
    blocks += _section("May do", *(b for rule in file.allow for b in text_blocks(str(rule))))
    runs = [
        text_blocks(
            f"{local_time(each.at)}  {each.status}  {one_line(each.error or each.result, 80)}",
            "error" if each.status == "error" else "muted",
        )[0]
        for each in entries
    ]
    return [*blocks, *_section("Latest runs", *runs), GAP, *text_blocks(str(summary.path), "muted")]


def entry_blocks(entry: Entry, event: Occurrence | None) -> list[Block]:
    facts = [_SOURCES[entry.source], local_time(entry.at), duration(entry.duration_ms / 1000)]
    blocks = text_blocks(entry.status, _STYLES.get(entry.status, "warning"))
    blocks += text_blocks(" · ".join([*facts, *[money(entry.cost)] * (entry.cost != 0)]), "muted")
    if entry.session:
        blocks += text_blocks(f"Session {entry.session}. Enter shows its agents.", "muted")
    for title, text, style in (
        ("Error" if entry.status == "error" else "Reason", entry.error, "text"),
        ("Warning", entry.warning, "warning"),
        ("Result", entry.result, "text"),
    ):
        blocks += _section(title, *text_blocks(text, style)) if text else []
    return blocks + (event_blocks(event) if event else [])
