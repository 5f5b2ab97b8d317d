"""Puts a streamed reply together. Chunks from both routes, and all their quirks, come here."""

import os
from typing import Any

import msgspec
from msgspec import Struct

from octitui.journal.events import Call, Reply, Usage
from octitui.models.failures import CUT, CallFailedError

MAX_REPLY_CHARACTERS = 8_000_000
Json = dict[str, Any]


class _Function(Struct):
    name: str | None = None
    arguments: str | Json | None = None


class _CallPiece(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    provider_specific_fields: Json | None = None
    extra_content: Json | None = None


class _Delta(Struct):
    content: str | list[Json] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_CallPiece] | None = None
    thinking_blocks: list[Json] | None = None
    reasoning_items: list[Json] | None = None
    reasoning_details: list[Json] | None = None
    provider_specific_fields: Json | None = None


class _Choice(Struct):
    delta: _Delta | None = None
    message: _Delta | None = None  # from a server that ignored `stream`
    finish_reason: str | None = None


class _InputDetails(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _InputDetails | None = None
    cost: Any = None


class Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Json | str | None = None


class _OpenCall(Struct):
    index: int | None
    id: str
    name: str = ""
    arguments: list[str] = []
    extra: Json = {}


def new_call_id() -> str:
    return f"call_{os.urandom(6).hex()}"


class Assembler:
    def __init__(self) -> None:
        self._text: list[str] = []
        self._thinking: list[str] = []
        self._calls: list[_OpenCall] = []
        self._extra: Json = {}
        self._finish: str | None = None
        self._usage: Usage | None = None
        self._size = 0

    def add(self, chunks: list[Chunk]) -> tuple[str, str]:
        """Returns the text and the thinking that these chunks brought."""
        had_text, had_thinking = len(self._text), len(self._thinking)
        for chunk in chunks:
            if chunk.error:
                raise _as_failure(chunk.error)
            if (usage := chunk.usage and _as_usage(chunk.usage)) and usage.input + usage.output:
                self._usage = usage
            if chunk.choices:
                choice = chunk.choices[0]
                self._finish = choice.finish_reason or self._finish
                if delta := choice.delta or choice.message:
                    self._add_delta(delta)
        text, thinking = "".join(self._text[had_text:]), "".join(self._thinking[had_thinking:])
        self._size += len(text) + len(thinking)
        if self._size > MAX_REPLY_CHARACTERS:
            raise CallFailedError(400, "the reply passed 8 million characters without ending")
        return text, thinking

    def _add_delta(self, delta: _Delta) -> None:
        if isinstance(delta.content, list):
            self._text += [str(part.get("text") or "") for part in delta.content]
        elif text := delta.content or delta.refusal:
            self._text.append(text)
        if thinking := delta.reasoning_content or delta.reasoning:
            self._thinking.append(thinking)
        for piece in delta.tool_calls or ():
            self._add_call_piece(piece)
        for block in delta.thinking_blocks or ():
            self._add_block("thinking_blocks", block, "thinking")
        for block in delta.reasoning_details or ():
            self._add_block("reasoning_details", block, "text")
        if delta.reasoning_items:
            self._extra.setdefault("reasoning_items", []).extend(delta.reasoning_items)
        for name, value in (delta.provider_specific_fields or {}).items():
            if name != "thinking_blocks":
                self._extra.setdefault("provider_specific_fields", {})[name] = value

    def _add_block(self, group: str, piece: Json, text_field: str) -> None:
        """Thinking arrives in pieces, and a signature closes each block."""
        blocks = self._extra.setdefault(group, [])
        last = blocks[-1] if blocks else {}
        if (
            text_field in last
            and last.get("type") == piece.get("type")
            and not last.get("signature")
        ):
            last |= piece | {text_field: f"{last[text_field] or ''}{piece.get(text_field) or ''}"}
        else:
            blocks.append(dict(piece))

    def _add_call_piece(self, piece: _CallPiece) -> None:
        function = piece.function or _Function()
        call = self._call_continued_by(piece, function)
        if not call:
            if not (piece.id or function.name or function.arguments):
                return  # some servers pad a delta with an empty call
            self._calls.append(call := _OpenCall(piece.index, piece.id or ""))
        if function.name and function.name != call.name:
            call.name += function.name
        if isinstance(function.arguments, dict):
            call.arguments = [msgspec.json.encode(function.arguments).decode()]
        elif function.arguments:
            if call.arguments == ["{}"] and function.arguments.startswith("{"):
                call.arguments = []  # it only held the place
            call.arguments.append(function.arguments)
            self._size += len(function.arguments)
        for name in ("provider_specific_fields", "extra_content"):
            if value := getattr(piece, name):
                call.extra[name] = value

    def _call_continued_by(self, piece: _CallPiece, function: _Function) -> _OpenCall | None:
        """Local servers put every call at index 0, leave ids out, or reuse one id."""
        for call in reversed(self._calls):
            if piece.index not in (None, call.index):
                continue
            if piece.id and call.id and piece.id != call.id and function.name:
                continue
            # A name that comes after whole arguments opens another call.
            opens = function.name and (function.arguments or not piece.id)
            return None if opens and _is_whole(call.arguments) else call
        return None

    def reply(self, request_size: int) -> Reply:
        """The whole reply. If the server counted no tokens, they are estimated from sizes."""
        if self._finish in (None, "error"):
            raise CallFailedError(CUT, "the stream ended before the reply did")
        calls: dict[str, Call] = {}
        for call in self._calls:
            unique = call.id if call.id and call.id not in calls else new_call_id()
            calls[unique] = Call(
                unique, call.name or "unnamed", "".join(call.arguments), call.extra
            )
        for block in self._extra.get("thinking_blocks", ()):
            block.pop("index", None)
        usage = self._usage or Usage(request_size // 4, self._size // 4, estimated=True)
        text, thinking = "".join(self._text), "".join(self._thinking)
        return Reply(text, thinking, tuple(calls.values()), self._finish, usage, self._extra)


def _is_whole(pieces: list[str]) -> bool:
    """A server may repeat the name with every piece, so the quick test comes first."""
    last = next(filter(None, map(str.strip, reversed(pieces))), "")
    if not last.endswith("}"):
        return False
    try:
        msgspec.json.decode("".join(pieces), type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def _as_usage(usage: _Usage) -> Usage:
    details = usage.prompt_tokens_details or _InputDetails()
    return Usage(
        input=_counted(usage.prompt_tokens),
        output=_counted(usage.completion_tokens),
        cached=_counted(details.cached_tokens),
        cache_written=_counted(details.cache_write_tokens),
        cost=float(usage.cost) if type(usage.cost) in (int, float) and usage.cost >= 0 else None,
    )


def _counted(tokens: int | None) -> int:
    """A -1 for "unknown" must not be taken off a budget."""
    return max(0, tokens or 0)


def _as_failure(error: Json | str) -> CallFailedError:
    if isinstance(error, str):
        return CallFailedError(500, error)
    code = error.get("code")
    status = code if isinstance(code, int) and 400 <= code < 600 else 500
    return CallFailedError(status, str(error.get("message") or error))
