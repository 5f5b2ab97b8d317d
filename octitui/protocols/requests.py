"""Turns a thread's settings into the fields of a request, for the model that gets it."""

import re
from collections.abc import Mapping
from typing import Any

from octitui.journal.nodes import AgentNode, ModelStep
from octitui.protocols.shapes import Anthropic, Thread

Json = dict[str, Any]
_LEVELS = ("low", "medium", "high", "max")
_CLAUDE_TOKENS, _GEMINI_TOKENS = (5000, 10_000, 20_000, 40_000), (1024, 8192, 24_576, 65_536)
_PROVIDER_TOOLS = {
    "web-search": {"type": "web_search_20250305", "name": "web_search"},
    "code-execution": {"type": "code_execution_20250825", "name": "code_execution"},
}


def _version(model: str, family: str) -> tuple[int, int] | None:
    match = re.search(rf"{family}\D*(\d+)(?:[.-](\d\d?)(?!\d))?", model)
    return (int(match[1]), int(match[2] or 0)) if match else None


def _thinking(model: str, level: str, is_chosen: bool) -> Json:
    """`is_chosen`: the protocol names this model itself. Another may not be able to think."""
    place = _LEVELS.index(level)

    def budget(tokens: tuple[int, ...]) -> Json:
        return {"thinking": {"type": "enabled", "budget_tokens": tokens[place]}}

    if version := _version(model, "claude"):
        return {"reasoning_effort": level} if version >= (4, 6) else budget(_CLAUDE_TOKENS)
    if version := _version(model, "gemini"):
        return (
            {"reasoning_effort": "high" if place else "low"}
            if version[0] > 2
            else budget(_GEMINI_TOKENS)
        )
    version = _version(model, "gpt")
    if version and version >= (5, 6):
        return {"reasoning_effort": level}
    can_think = version[0] >= 5 if version else is_chosen
    return {"reasoning_effort": _LEVELS[min(place, 2)]} if can_think else {}


def request_options(thread: Thread, settings: Mapping[str, Any], model: str) -> Json:
    options: Json = {}
    if (level := settings.get("thinking", "off")) != "off":
        options |= _thinking(
            model, level, model in (settings.get("model"), settings.get("backup_model"))
        )
    if not options and settings.get("temperature") is not None:
        options["temperature"] = settings["temperature"]
    if thread.max_output_tokens:
        name = "max_completion_tokens" if model.startswith("openai/") else "max_tokens"
        thought = options.get("thinking", {}).get("budget_tokens", 0)  # counts against the cap
        options[name] = thread.max_output_tokens + thought
    return options


def provider_options(wanted: Anthropic, node: AgentNode) -> Json:
    names = dict.fromkeys([*wanted.tools, *["code-execution"] * bool(wanted.skills)])
    options: Json = {"tools": [_PROVIDER_TOOLS[name] for name in names]} if names else {}
    skills = [
        {"type": s.type, "skill_id": name, "version": s.version}
        for name, s in wanted.skills.items()
    ]
    container: Json = {"skills": skills} if skills else {}
    for step in node.steps:  # later calls of one reply go on in the same container
        if isinstance(step, ModelStep) and (used := step.provider_fields.get("container")):
            container["id"] = used["id"]
    return options | ({"container": container} if container else {})
