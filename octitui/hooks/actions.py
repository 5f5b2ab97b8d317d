"""Carries out a run's action."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from octitui.errors import OctituiError, SetupError
from octitui.hooks.definition import Action
from octitui.hooks.plans import plan
from octitui.hooks.runs import Run
from octitui.hooks.sessions import CUT_OFF, HookSessions
from octitui.hooks.store import Entry, Store
from octitui.tools.messaging.addresses import read_channel
from octitui.tools.service_calls import Service

if TYPE_CHECKING:
    from octitui.hooks.service import Hooks


class Actions:
    def __init__(self, hooks: "Hooks", store: Store) -> None:
        self._hooks, self._store, self._http = hooks, store, hooks.parts.models.http
        self._sessions = HookSessions(hooks, store)

    async def perform(self, run: Run, entry: Entry) -> None:
        """Fills in the entry as it goes, and raises an OctituiError if the action fails."""
        if run.is_sending:
            entry.session = run.session
            raise OctituiError(CUT_OFF)
        revealed: list[str] = []

        def secret(name: str) -> str:
            if not (value := self._hooks.parts.config.secrets.get(name)):
                raise SetupError(f"{name} is not set. Run: octitui config set {name}")
            revealed.append(value)
            return value

        planned = await asyncio.to_thread(plan, run.hook.file.action, run.event, secret)
        action, entry.warning = planned.action, planned.warning
        match action.type:
            case "deny" | "notify":
                entry.result = action.message
            case "spawn_agent" | "execute_tool":
                await self._sessions.run(run, planned, entry)
            case "webhook":
                entry.result = await self._call_out(run, action, revealed)
            case "n8n_workflow":
                entrance = await self._hooks.n8n.entrance(action.workflow_id)
                await self._before_sending(run)
                entry.result = await self._hooks.n8n.start(entrance, action.data)
        if action.notify_channels:
            await self._notify(run, action, entry.result)

    async def _before_sending(self, run: Run) -> None:
        """From here on a crash must not repeat the run, so this comes as late as it can."""
        if run.is_kept:
            await self._http.session()
            run.is_sending = True
            await self._store.note_progress(run.id, run.session, True)

    async def _call_out(self, run: Run, action: Action, secrets: list[str]) -> str:
        body = {} if action.body is None else {"json": action.body}
        await self._before_sending(run)
        reply = await Service(self._http, "The webhook", secrets).request(
            action.method, action.url, headers=action.headers, allow_redirects=False, **body
        )
        answer = f"{reply.status} {reply.text}".strip()
        for secret in secrets:
            answer = answer.replace(secret, "[masked:KEY]")
        return answer

    async def _notify(self, run: Run, action: Action, text: str) -> None:
        # A model writes Markdown. A template's values must stay as they are.
        is_markdown, before = action.type == "spawn_agent", partial(self._before_sending, run)

        async def cause_of_failure(name: str) -> str:
            channel = read_channel(name)
            is_labelled = channel.type == "chat" and text.strip()
            said = f"{run.hook.title}: {text}" if is_labelled else text
            try:
                await self._hooks.messenger.send(channel, said, is_markdown, before)
            except OctituiError as error:
                return f"{channel}: {error}"
            return ""

        causes = await asyncio.gather(*map(cause_of_failure, action.notify_channels))
        if any(causes):
            raise OctituiError("\n".join(filter(None, causes)))
