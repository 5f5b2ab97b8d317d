"""A thread, set up as an agent: its model, its prompt and its tools."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

import msgspec

from octitui.agent.loop import Agent
from octitui.agent.setup import Abilities, AgentFailedError, AgentSetup, Part, Prompt
from octitui.agent.tool import Tool
from octitui.config.json_schema import misfit
from octitui.config.settings import Lane
from octitui.errors import SetupError
from octitui.journal.events import Look
from octitui.journal.nodes import AgentNode, ModelStep
from octitui.protocols.requests import provider_options, request_options
from octitui.protocols.settings import READERS
from octitui.protocols.shapes import Thread
from octitui.protocols.types import Schema
from octitui.protocols.values import Scope

DEFAULT_STEPS, CHARACTERS_PER_TOKEN = 10, 4
MAX_VALUE_CHARACTERS = 4_000_000  # of a result; a model's window may allow fewer


@dataclass
class Kit:
    """A thread's tools, how each is displayed, and what the system prompt says of them."""

    tools: dict[str, Tool] = field(default_factory=dict)
    looks: dict[str, Look] = field(default_factory=dict)
    guides: list[Part] = field(default_factory=list)

    def add(self, tool: Tool, look: Look) -> None:
        self.tools[tool.name], self.looks[tool.name] = tool, look


def settings_of(thread: Thread, scope: Scope) -> dict[str, Any]:
    """The fields that are set, with the names of values looked up."""
    settings = {}
    for (attribute, name), read in READERS.items():
        written = getattr(thread, attribute)
        if (value := scope.get(written) if scope.has(written) else written) not in (None, ""):
            try:
                settings[attribute] = read(value)
            except ValueError as error:
                raise SetupError(
                    f'{written} holds "{value}", which is no {name}. {error}'
                ) from error
    return settings


async def _no_parts(message: str) -> list[Part]:
    return []


def block_setup(
    role: str,
    lane: Lane = Lane(""),  # noqa: B008  it is frozen
    prompt: Callable[[AgentNode, Abilities], Prompt] = lambda *_: Prompt([], {}),
    result_limit: int = MAX_VALUE_CHARACTERS,
    review: Callable[[Agent], Awaitable[str]] | None = None,
) -> AgentSetup:
    return AgentSetup(
        role,
        "protocol",
        lane,
        prompt,
        attach=_no_parts,
        narrate=lambda moment, **values: None,
        available=(),
        at_once=True,
        result_limit=result_limit,
        review=review,
    )


def reply_of(node: AgentNode) -> str:
    replies = (s for s in reversed(node.steps) if isinstance(s, ModelStep) and not s.is_aside)
    return next(replies).text


def parsed_reply(node: AgentNode, name: str, schema: Schema) -> Any:
    text = reply_of(node).strip().removeprefix("```json").strip("`")
    try:
        problem = misfit(value := msgspec.json.decode(text), schema)
    except (msgspec.DecodeError, RecursionError):
        problem = "it is not JSON"
    if problem:
        raise AgentFailedError("contract_failed", f"The reply is no {name}: {problem}.")
    return value


def reply_setup(
    thread: Thread,
    settings: dict[str, Any],
    lane: Lane,
    system: Part,
    kit: Kit,
    response: tuple[str, Schema] | None,
) -> AgentSetup:
    is_main = type(thread) is Thread
    steps = settings.get("max_steps", DEFAULT_STEPS if thread.agentic else 1)
    limit = steps if thread.agentic or not is_main else 1

    def prompt(node: AgentNode, model: Abilities) -> Prompt:
        options = request_options(thread, settings, model.model)
        if thread.anthropic and model.model.startswith("anthropic/"):
            options |= provider_options(thread.anthropic, node)
        if response:
            schema = {"name": response[0], "schema": response[1]}
            options["response_format"] = {"type": "json_schema", "json_schema": schema}
        tools = kit.tools if model.calls_tools else {}
        made = sum(
            isinstance(s, ModelStep) and bool(s.reply) and not s.is_aside for s in node.steps
        )
        if made >= limit and (tools or "tools" in options):
            options["tool_choice"] = "none"
        return Prompt([system, *kit.guides], tools, options, thread.cache)

    tokens = thread.max_tool_output_tokens
    limit_in_characters = tokens * CHARACTERS_PER_TOKEN if tokens else MAX_VALUE_CHARACTERS
    return block_setup("next-message", lane, prompt, limit_in_characters)
