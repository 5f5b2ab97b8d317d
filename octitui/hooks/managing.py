"""What the pane, the commands and the tools show of a hook, and the changes that they make."""

import asyncio
import re
import time
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from octitui.config.editing import save_edit
from octitui.config.files import read_text
from octitui.config.paths import bundled
from octitui.display import columns, duration, money, one_line, well_formed
from octitui.errors import FileError
from octitui.hooks import schedules
from octitui.hooks.definition import Hook, HookFile, id_of
from octitui.hooks.rewriting import edit_yaml
from octitui.hooks.store import Entry, State

if TYPE_CHECKING:
    from octitui.hooks.service import Hooks

Standing = Literal["active", "paused", "error", "done"]


class Summary(NamedTuple):
    key: str
    path: Path
    hook: Hook | None  # None: it has never been good
    problem: FileError | None
    state: State

    @property
    def id(self) -> str:
        return id_of(self.key)

    @property
    def is_schedule(self) -> bool:
        return bool(self.hook and self.hook.file.trigger.type == "schedule")

    @property
    def standing(self) -> tuple[Standing, str]:
        """And why."""
        if self.problem or not self.hook:
            kept = " Its last good version is active." * bool(self.hook)
            problem = self.problem and f"Line {self.problem.line}: {self.problem.problem}{kept}"
            return "error", problem or ""
        file = self.hook.file
        if not file.enabled or self.state.pause_of(self.hook):
            return "paused", self.state.pause_of(self.hook)
        if self.state.errors:
            return "error", self.state.last_error
        is_over = file.trigger.at and self.state.slot >= schedules.moment(file.trigger).timestamp()
        is_used_up = file.max_executions and self.state.runs >= file.max_executions
        return "done" if is_over or is_used_up else "active", ""

    @property
    def next_run(self) -> datetime | None:
        if not (self.hook and self.is_schedule) or self.standing[0] in ("paused", "done"):
            return None
        return next(schedules.times_after(self.hook.file.trigger, time.time()), None)

    @property
    def last_run(self) -> datetime | None:
        return (
            datetime.fromtimestamp(self.state.last_at).astimezone() if self.state.last_at else None
        )

    @property
    def when(self) -> str:
        return trigger_in_words(self.hook.file) if self.hook else ""

    @property
    def facts(self) -> dict[str, Any]:
        file, (status, reason) = self.hook and self.hook.file, self.standing
        return {
            "id": self.id,
            "name": self.hook.title if self.hook else self.id,
            "path": well_formed(str(self.path)),
            "trigger": file.trigger.type if file else None,
            "action": file.action.type if file else None,
            "enabled": bool(file and file.enabled),
            "status": status,
            "reason": reason,
            "when": self.when,
            "nextRun": self.next_run,
            "lastRun": self.last_run,
        }


def trigger_in_words(file: HookFile) -> str:
    trigger = file.trigger
    if trigger.type == "schedule":
        return schedules.in_words(trigger)
    chosen = ", ".join((*trigger.roles, *trigger.tools, *trigger.channel_types)) or trigger.route
    return f"{trigger.type} {chosen}".strip()


def local_time(moment: datetime | float | None) -> str:
    if isinstance(moment, float):
        moment = datetime.fromtimestamp(moment)
    return schedules.time_text(moment.astimezone()) if isinstance(moment, datetime) else "–"


async def summaries(hooks: "Hooks") -> list[Summary]:
    await hooks.load()
    known, broken = hooks.by_key, hooks.broken
    states = await (await hooks.runner()).store.states() if known else {}
    paths = {key: each.path for group in (broken, known) for key, each in group.items()}
    found = [
        Summary(key, path, known.get(key), broken.get(key), states.get(key) or State())
        for key, path in paths.items()
    ]
    return sorted(found, key=lambda each: each.id)


def hook_table(found: list[Summary]) -> str:
    rows = [["HOOK", "STATUS", "WHEN", "ACTION", "NEXT RUN", "LAST RUN"]]
    for each in found:
        action = each.hook.file.action.type if each.hook else ""
        times = local_time(each.next_run), local_time(each.last_run)
        rows.append([one_line(each.id), each.standing[0], one_line(each.when, 60), action, *times])
    notes = [f"{each.id}: {one_line(why, 400)}" for each in found if (why := each.standing[1])]
    return "\n".join([columns(rows), *notes])


def log_table(entries: list[Entry]) -> str:
    rows = [["ENTRY", "TIME", "HOOK", "SOURCE", "STATUS", "TOOK", "COST", ""]]
    for each in entries:
        start = [str(each.id), local_time(each.at), one_line(id_of(each.hook)), each.source]
        spent = duration(each.duration_ms / 1000), money(each.cost).removeprefix("cost ")
        rows.append([*start, each.status, *spent, one_line(each.error or each.result, 300)])
    return columns(rows)


def starters() -> dict[str, str]:
    """Their texts, by name."""
    paths = sorted((bundled("hooks") / "starters").glob("*.yaml"))
    return {path.stem: read_text(path) for path in paths}


def purpose(starter: str) -> str:
    return starter.partition("\n")[0].removeprefix("# ")


def free_path(hooks: "Hooks", name: str) -> Path:
    stem = "-".join(re.findall(r"[^\W_]+", name.lower()))[:50].strip("-") or "hook"
    taken = {path.stem.lower() for path in hooks.folder.iterdir()}
    names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 3)))
    return hooks.folder / f"{next(each for each in names if each not in taken)}.yaml"


async def save(hooks: "Hooks", path: Path, text: str) -> None:
    await asyncio.to_thread(save_edit, hooks.parts.config, path, text)
    await hooks.reload()


def edited(hooks: "Hooks", path: Path, changes: Mapping[tuple[str, ...], Any]) -> str:
    """The file's text with the changes. Raises FileError if it is or would be broken."""
    hooks.read(path, text := read_text(path))
    hooks.read(path, text := edit_yaml(text, changes))
    return text


async def switch(hooks: "Hooks", hook: Hook, on: bool) -> None:
    """Switching on also ends a pause that the hook took by itself."""
    store = (await hooks.runner()).store
    if on:
        store.set_state(hook.key, pause="", paused_digest="", errors=0)
        await store.commit()
    if hook.file.enabled != on:
        changes: dict[tuple[str, ...], Any] = {("enabled",): None if on else False}
        await save(hooks, hook.path, await asyncio.to_thread(edited, hooks, hook.path, changes))
    else:
        await asyncio.to_thread(hook.path.touch)  # so that other copies look again
        await hooks.refresh()


async def delete(hooks: "Hooks", path: Path) -> None:
    await asyncio.to_thread(path.unlink, missing_ok=True)
    await hooks.reload()
