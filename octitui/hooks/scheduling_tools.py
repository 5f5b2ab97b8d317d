"""Lets an agent set reminders and recurring tasks. It can touch no other kind of hook."""

import asyncio
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from octitui.agent.tool import Tool, ToolContext, ToolError, Verdict
from octitui.agent.toolbox import Family
from octitui.config.files import read_text
from octitui.errors import FileError
from octitui.hooks.definition import Hook

if TYPE_CHECKING:
    from octitui.hooks.service import Hooks

_ONLY_WHILE_RUNNING = "It fires only while the app or `octitui start` runs."


class SchedulingTools:
    def __init__(self, hooks: "Hooks") -> None:
        self._hooks = hooks
        changing = (
            (self.scheduling__create, self._describe),
            (self.scheduling__update, self._describe),
            (self.scheduling__pause, None),
            (self.scheduling__delete, self._describe_file),
        )
        tools = [Tool(f, "scheduling", "run", ruling=self._rule, describe=d) for f, d in changing]
        self.family = Family(
            "scheduling", [Tool(self.scheduling__list, "scheduling", "read"), *tools]
        )

    def _rule(self, ctx: ToolContext, **arguments: Any) -> Verdict | None:
        access = ctx.agent.session.access
        if access and access.attended is False:
            return Verdict("deny", "A hook's run or a remote caller cannot change schedules.")
        return None

    def _schedule(self, name: str) -> Hook:
        if (hook := self._hooks.find(name)).file.trigger.type != "schedule":
            raise ToolError(f"{name} is not a schedule. Only the user can change other hooks.")
        return hook

    def _draft(self, ctx: ToolContext, given: dict[str, Any]) -> tuple[Path, str]:
        """The file that a call would write."""
        from octitui.hooks.managing import free_path
        from octitui.hooks.rewriting import edit_yaml

        old = self._schedule(given["id"]) if "id" in given else None
        path = old.path if old else free_path(self._hooks, given["name"])
        changes: dict[tuple[str, ...], Any] = {}
        if not old:
            changes = {("name",): given["name"], ("trigger", "type"): "schedule"}
        if given["cron"] or given["at"]:
            changes |= {("trigger", key): given[key] or None for key in ("cron", "at")}
        if given["timezone"]:
            changes["trigger", "timezone"] = given["timezone"]
        if given["prompt"] or given["message"] or not old:
            changes["action", "type"] = "spawn_agent" if given["prompt"] else "notify"
            changes |= {("action", key): given[key] or None for key in ("prompt", "message")}
        if given["channels"] or not old:
            access = ctx.agent.session.access  # a chat channel's name is its address
            here = access.name if access and access.attended else "chat:current"
            changes["action", "notifyChannels"] = list(given["channels"]) or [here]
        text = edit_yaml(read_text(path), changes)
        try:
            self._next_run(path, text)
        except FileError as error:
            raise ToolError(error.problem) from error
        return path, text

    def _next_run(self, path: Path, text: str) -> str:
        from octitui.hooks.schedules import in_words, next_times

        trigger = self._hooks.read(path, text).file.trigger
        if not (times := next_times(trigger, time.time(), 1)):
            raise ToolError(f"That time has passed. It is now {time.strftime('%Y-%m-%dT%H:%M%z')}.")
        return f"{in_words(trigger)}. Next run: {times[0].isoformat(timespec='minutes')}"

    def _describe(self, ctx: ToolContext, **given: Any) -> str:
        path, text = self._draft(ctx, given)
        return f"# {path}\n{text}# {self._next_run(path, text)}"

    def _describe_file(self, ctx: ToolContext, id: str) -> str:
        path = self._schedule(id).path
        return f"# {path}\n{read_text(path)}"

    async def _write(self, ctx: ToolContext, **given: Any) -> str:
        from octitui.hooks.managing import save

        path, text = await asyncio.to_thread(self._draft, ctx, given)
        when = await asyncio.to_thread(self._next_run, path, text)
        await save(self._hooks, path, text)
        return f"Saved as {path.stem}. {when}. {_ONLY_WHILE_RUNNING}"

    async def scheduling__list(self, ctx: ToolContext) -> str:
        """List reminders and recurring tasks, and tell the time."""
        from octitui.hooks.managing import hook_table, summaries

        found = [each for each in await summaries(self._hooks) if each.is_schedule]
        table = await asyncio.to_thread(hook_table, found) if found else "There are none."
        return f"{table}\nIt is now {time.strftime('%a %Y-%m-%dT%H:%M%z')}."

    async def scheduling__create(
        self,
        ctx: ToolContext,
        name: str,
        cron: str = "",
        at: str = "",
        timezone: str = "",
        message: str = "",
        prompt: str = "",
        channels: tuple[str, ...] = (),
    ) -> str:
        """Schedule a `message` to the user, or an agent's `prompt`, by `cron` or once `at` an ISO
        time."""
        when = {"cron": cron, "at": at, "timezone": timezone}
        return await self._write(
            ctx, name=name, message=message, prompt=prompt, channels=channels, **when
        )

    async def scheduling__update(
        self,
        ctx: ToolContext,
        id: str,
        cron: str = "",
        at: str = "",
        timezone: str = "",
        message: str = "",
        prompt: str = "",
        channels: tuple[str, ...] = (),
    ) -> str:
        """Change a schedule."""
        when = {"cron": cron, "at": at, "timezone": timezone}
        return await self._write(
            ctx, id=id, message=message, prompt=prompt, channels=channels, **when
        )

    async def scheduling__pause(self, ctx: ToolContext, id: str, resume: bool = False) -> str:
        """Pause or resume a schedule."""
        from octitui.hooks.managing import switch

        await switch(self._hooks, self._schedule(id), on=resume)
        return f"{id} is {'active' if resume else 'paused'}."

    async def scheduling__delete(self, ctx: ToolContext, id: str) -> str:
        """Delete a schedule."""
        from octitui.hooks.managing import delete

        await delete(self._hooks, self._schedule(id).path)
        return f"Deleted {id}."
