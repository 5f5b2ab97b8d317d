"""The body of a model request, built from the journal. Sending and inspecting share this."""

from collections.abc import Iterator
from typing import Any

import msgspec

from octitui.journal.events import PartStored
from octitui.journal.nodes import Entry, Message, ModelStep, ToolStep

Json = dict[str, Any]
INTERRUPTED = "This call was interrupted and may have had effects. Check before repeating it."
NEVER_RAN = "This call never ran: the turn ended first."
STALE = "\n[Stale: files have changed since this ran. Run it again before you rely on it.]"
CUT_OFF = "\n\n[This reply was cut off.]"


def request_body(step: ModelStep, parts: list[PartStored]) -> Json:
    if step.edited_request:
        return msgspec.json.decode(step.edited_request, type=Json)
    prompt = step.prompt
    system = "\n\n".join(parts[number].text for number in prompt.system)
    messages = [{"role": "system", "content": system}]
    history = step.history[: step.history_length]
    tools = [*(msgspec.Raw(parts[n].text) for n in prompt.tools), *prompt.options.get("tools", ())]
    if tools:
        messages += [as_message(entry, parts, step.model) for entry in history]
    else:  # providers refuse calls in the history of a request that offers no tools
        messages += _only_words(history, parts)
    if prompt.cache_marks:
        # The first mark covers the tools and the system prompt, the second the chat so far.
        for index in (0, -1):
            messages[index] = _marked(messages[index], prompt.cache_ttl)
    return {**prompt.options, "messages": messages} | ({"tools": tools} if tools else {})


def _marked(message: Json, ttl: str) -> Json:
    mark = {"cache_control": {"type": "ephemeral"} | ({"ttl": ttl} if ttl else {})}
    if isinstance(content := message.get("content"), list):
        return message | {"content": [*content[:-1], content[-1] | mark]}
    return message | mark


def as_message(entry: Entry, parts: list[PartStored], model: str) -> Json:
    match entry:
        case Message():
            return _user_message(entry, [parts[number] for number in entry.parts])
        case ToolStep():
            unfinished = INTERRUPTED if entry.started_at else NEVER_RAN
            content = (entry.output or unfinished) + STALE * entry.stale
            return {"role": "tool", "tool_call_id": entry.call.id, "content": content}
        case ModelStep():
            return _assistant_message(entry, same_model=entry.model == model)


def _only_words(history: list[Entry], parts: list[PartStored]) -> Iterator[Json]:
    for entry in history:
        if isinstance(entry, Message):
            yield as_message(entry, parts, "")
        elif isinstance(entry, ModelStep) and entry.text.strip():
            yield {"role": "assistant", "content": entry.text}


def _user_message(message: Message, parts: list[PartStored]) -> Json:
    text = "\n\n".join([message.text, *(part.text for part in parts if not part.media)])
    files: list[Json] = []
    for part in filter(lambda part: part.media, parts):
        url = f"data:{part.media};base64,{part.text}"
        if part.media.startswith("image/"):
            files.append({"type": "image_url", "image_url": {"url": url}})
        else:
            name = part.source.removeprefix("file ").rpartition("/")[2]
            files.append({"type": "file", "file": {"filename": name, "file_data": url}})
    content = [*files, {"type": "text", "text": text}] if files else text
    return {"role": message.role, "content": content}


def _assistant_message(step: ModelStep, same_model: bool) -> Json:
    """One provider's extra fields are errors to another, so only the same model gets them."""
    if not step.reply:
        return {"role": "assistant", "content": step.text + CUT_OFF}
    message: Json = {"role": "assistant"}
    if step.text.strip():
        message["content"] = step.text
    calls = []
    for tool in step.calls:
        # Providers refuse a history with broken JSON. The call's result quotes what was written.
        arguments = tool.arguments_text if tool.arguments else "{}"
        function = {"name": tool.call.name, "arguments": arguments}
        call = {"id": tool.call.id, "type": "function", "function": function}
        calls.append(call | tool.call.extra if same_model else call)
    if calls:
        message["tool_calls"] = calls
    return message | step.reply.extra if same_model else message
