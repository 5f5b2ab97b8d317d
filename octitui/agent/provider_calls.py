"""Calls that a provider ran on its own servers. They are shown like ours, and never run here."""

from typing import Any

import msgspec

from octitui.agent.session import Session
from octitui.journal import events as e
from octitui.journal.nodes import ModelStep


def record_provider_calls(session: Session, step: ModelStep) -> None:
    fields, node = step.provider_fields, step.node
    for call in fields.get("server_tool_calls", ()):
        made = e.Call(call["id"], call["function"]["name"], call["function"]["arguments"])
        session.record(e.CallAdded(made, "provider", agent=node.id))
    # After a pause, a result comes in a later reply than its call.
    unanswered = {each.call.id: each for each in node.tool_steps if not each.result}
    for result in (*fields.get("web_search_results", ()), *fields.get("tool_results", ())):
        if answered := unanswered.get(result.get("tool_use_id")):
            content = _readable(result.get("content"))
            has_failed = isinstance(content, dict) and "error_code" in content
            outcome: e.ToolOutcome = "error" if has_failed else "ok"
            output = msgspec.json.encode(content).decode()
            session.record(
                e.ToolFinished(answered.number, outcome, output, is_json=True, agent=node.id)
            )


def _readable(content: Any) -> Any:
    if not isinstance(content, list):
        return content
    return [{k: v for k, v in hit.items() if k != "encrypted_content"} for hit in content]
