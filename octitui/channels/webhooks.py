"""Takes in webhooks. Users point a tunnel at this port, so it serves nothing else."""

import asyncio
import codecs
import hmac
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs

import msgspec
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from octitui.display import one_line
from octitui.errors import OctituiError
from octitui.hooks.definition import Hook
from octitui.hooks.matching import why_not
from octitui.hooks.occurrences import Occurrence, about_webhook
from octitui.hooks.runner import Runner
from octitui.hooks.runs import Run
from octitui.hooks.service import Hooks
from octitui.hooks.store import Entry
from octitui.processes.listening import listening

MAX_BYTES, MAX_WAITING, READ_SECONDS, SMALL_BYTES = 25 * 2**20, 50, 30, 50_000
MAX_DEPTH = 100
UNKNOWN_HOOK = "(webhook)"
_SIGNATURE = "x-hub-signature-256"
_CARRIERS = ("authorization", "x-webhook-secret", "x-gitlab-token")
_HIDDEN = (*_CARRIERS, _SIGNATURE, "x-hub-signature", "cookie", "proxy-authorization")


class _RefusedError(Exception):
    def __init__(self, status: int, problem: str, detail: str = "") -> None:
        """Only the log gets the `detail`."""
        super().__init__(problem)
        self.status, self.detail = status, detail


async def serve_webhooks(hooks: Hooks, port: int) -> None:
    take = _Webhooks(hooks, await hooks.runner()).take
    app = Starlette(routes=[Route("/api/webhooks/{path:path}", take, methods=["POST"])])
    fix = "No webhook arrives until it is free. Pick another with hooks.port or --webhook-port."
    async with listening(app, "127.0.0.1", port, fix) as bound:
        hooks.set_webhook_address(f"http://127.0.0.1:{bound}/api/webhooks/")
        try:
            await asyncio.Future()
        finally:
            hooks.set_webhook_address("")


def is_genuine(secret: str, headers: dict[str, str], body: bytes) -> bool:
    key = secret.encode(errors="replace")
    offered = [(headers.get(name, ""), key) for name in _CARRIERS[1:]]
    scheme, _, token = headers.get("authorization", "").partition(" ")
    offered += [(token, key)] * (scheme.lower() == "bearer")
    if signature := headers.get(_SIGNATURE):
        expected = b"sha256=" + hmac.digest(key, body, "sha256").hex().encode()
        offered.append((signature.lower(), expected))
    # Starlette reads a header's bytes as Latin-1.
    return bool(key) and any(
        hmac.compare_digest(given.strip().encode("latin-1", "replace"), wanted)
        for given, wanted in offered
    )


def read_payload(body: bytes) -> Any:
    payload = _parse(body)
    level: list[Any] = [[payload]]
    for _ in range(MAX_DEPTH + 1):
        inner = (v for each in level for v in (each.values() if isinstance(each, dict) else each))
        level = [each for each in inner if isinstance(each, dict | list)]
    if level:
        raise _RefusedError(400, f"The body is nested over {MAX_DEPTH} levels deep.")
    return payload


def _parse(body: bytes) -> Any:
    """JSON, or a form whose `payload` is. Senders often name the wrong content type."""
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8).strip() or b"{}")
    with suppress(ValueError, RecursionError, KeyError):
        return msgspec.json.decode(parse_qs(body.decode(), max_num_fields=100)["payload"][0])
    raise _RefusedError(400, "The body must be JSON, or a form whose payload field is JSON.")


async def _read_body(request: Request) -> bytes:
    too_large, body = _RefusedError(413, "The body is over 25 MB."), bytearray()
    if int(request.headers.get("content-length", 0)) > MAX_BYTES:
        raise too_large
    try:
        async with asyncio.timeout(READ_SECONDS):
            async for data in request.stream():
                body += data
                if len(body) > MAX_BYTES:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise _RefusedError(400, "The body was cut off.") from None
    return bytes(body)


class _Webhooks:
    def __init__(self, hooks: Hooks, runner: Runner) -> None:
        self._hooks, self._runner, self._store = hooks, runner, runner.store
        self._one_at_a_time = asyncio.Lock()  # or two copies of one delivery could both be new

    async def take(self, request: Request) -> Response:
        path = request.path_params["path"].strip("/").lower()
        found = self._hooks.index.candidates("webhook", path)
        try:
            if not found:
                raise _RefusedError(404, "There is no such hook.", f"Path: {one_line(path, 80)}")
            body, headers = await _read_body(request), dict(request.headers)
            if len(body) > SMALL_BYTES:
                found, event = await asyncio.to_thread(self._open, found, path, headers, body)
            else:
                found, event = self._open(found, path, headers, body)
            if headers.get("x-github-event") == "ping":
                return self._pass_over(found, "ping", "GitHub's ping arrived. It runs nothing.")
            delivery = headers.get("x-github-delivery") or headers.get("idempotency-key")
            return await self._queue(found, event, delivery and f"{path} {delivery}")
        except _RefusedError as error:
            problem = f"Refused with {error.status}. {error} {error.detail}".strip()
            for key in [hook.key for hook in found] or [UNKNOWN_HOOK]:
                self._store.add(Entry(key, "hook", "skipped", error=problem))
            retry = {"Retry-After": "30"} if error.status == 503 else {}
            return JSONResponse({"error": str(error)}, error.status, retry)
        except OctituiError as error:
            self._hooks.warn(f"A webhook could not be stored. {error}")
            return JSONResponse({"error": "It could not be stored."}, 503, {"Retry-After": "30"})

    def _open(
        self, found: list[Hook], path: str, headers: dict[str, str], body: bytes
    ) -> tuple[list[Hook], Occurrence]:
        """The hooks whose secret the sender knows, and the event."""
        get = self._hooks.parts.config.secrets.get
        names = {hook.file.trigger.secret for hook in found}
        if not (known := {name for name in names if is_genuine(get(name), headers, body)}):
            unset = " ".join(f"{name} is not set." for name in names if not get(name))
            raise _RefusedError(401, "The secret or the signature is wrong.", unset)
        kept = {name: "[masked]" if name in _HIDDEN else each for name, each in headers.items()}
        event = Occurrence("webhook", about_webhook(path, kept, read_payload(body)))
        return [hook for hook in found if hook.file.trigger.secret in known], event

    def _pass_over(self, found: list[Hook], status: str, reason: str) -> Response:
        for hook in found:
            self._store.add(Entry(hook.key, "hook", "skipped", error=reason))
        return JSONResponse({"status": status})

    async def _queue(self, found: list[Hook], event: Occurrence, delivery: str | None) -> Response:
        runner, keys = self._runner, {hook.key for hook in found}
        async with self._one_at_a_time:
            if delivery and await self._store.has_seen(delivery):
                return self._pass_over(found, "duplicate", "This delivery has come before.")
            # What waits for a paused hook must not shut the others out.
            others = runner.paused.keys() - keys
            if sum(r.is_kept and r.hook.key not in others for r in runner.waiting) >= MAX_WAITING:
                raise _RefusedError(503, f"{MAX_WAITING} runs are waiting. Try again later.")
            text, reasons = await asyncio.to_thread(
                lambda: (event.encode(), [why_not(hook.file, event) for hook in found])
            )
            runs = {Run(hook, event): why for hook, why in zip(found, reasons, strict=True)}
            if delivery:
                self._store.see(delivery)
            await runner.keep([run for run, why in runs.items() if not why], text)
        for run, why in runs.items():
            if why:
                await runner.log(run, "skipped", why)
        return JSONResponse({"status": "queued"}, 202)
