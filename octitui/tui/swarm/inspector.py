"""One step, or one agent, in full."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import msgspec

from octitui.display import as_json, count, duration, money, one_line, quantity
from octitui.journal.comparison import facts
from octitui.journal.inspection import Section, sections
from octitui.journal.nodes import AgentNode, ModelStep, Step, ToolStep
from octitui.journal.receipts import receipt
from octitui.journal.trace import step_status
from octitui.tools.text_changes import unified_diff
from octitui.tui.chat.entries import Fold, call_blocks
from octitui.tui.document import Document
from octitui.tui.text.blocks import (
    GAP,
    Block,
    MarkdownBlocks,
    code_blocks,
    diff_blocks,
    text_blocks,
)
from octitui.tui.text.lines import Span
from octitui.tui.themes import Palette

_CHANGE_SIGNS = {"": " ", "new": "+", "changed": "~", "removed": "−"}


def _heading(text: str) -> list[Block]:
    return [GAP, *text_blocks(text, "heading")]


class Inspector(Document, can_focus=True):
    def __init__(self) -> None:
        super().__init__()
        self._subject: Step | AgentNode | None = None
        self._look: object = None
        self._opened: dict[int, bool] = {}
        self._all_open = False

    def follow(self, subject: Step | AgentNode | None) -> None:
        is_new = subject is not self._subject
        if is_new:
            self._subject, self._opened = subject, {}
        look = _progress_of(subject), tuple(self._opened.items()), self._all_open
        if is_new or look != self._look:
            self._look = look
            self.show(self._blocks_of(subject), keep_place=not is_new)
        self.redraw()

    def toggle_details(self) -> None:
        self._all_open, self._opened = not self._all_open, {}

    def _set_open(self, index: int, is_open: bool) -> None:
        self._opened[index] = is_open
        self.app.request_frame(at_once=True)

    def _blocks_of(self, subject: Step | AgentNode | None) -> Sequence[Block]:
        match subject:
            case AgentNode():
                return _agent_blocks(subject)
            case ToolStep():
                return _hold_blocks(subject) + _tool_blocks(subject)
            case ModelStep():
                return (
                    _hold_blocks(subject) + _reply_blocks(subject) + self._request_blocks(subject)
                )
        return []

    def _request_blocks(self, step: ModelStep) -> list[Block]:
        found = sections(step, self.app.session_of(step.node).state)
        changed = [section for section in found if section.change]
        added = sum(section.tokens for section in changed if section.change == "new")
        change = f"{count(len(changed), 'change')} since the step before, adding ≈{added:,} tokens"
        total = (
            f"≈{sum(section.tokens for section in found):,} tokens in {count(len(found), 'part')}"
        )
        blocks = _heading("Request") + text_blocks(
            f"{total}. {change}." if changed else total, "muted"
        )
        if step.edited_request:
            blocks += text_blocks("You edited it. This was sent:", "warning")
            blocks += code_blocks(step.edited_request, "json") + _heading("Before your edit")
        # What is new comes first: in a long chat it would otherwise be far below.
        for index, section in sorted(enumerate(found), key=lambda pair: not pair[1].change):
            is_open = self._opened.get(index, self._all_open or section.change == "changed")
            fold = Fold(is_open, partial(self._set_open, index))
            blocks.append(fold.row(is_open, partial(_section_spans, section), margin=0))
            if is_open and section.change == "changed":
                blocks += diff_blocks(unified_diff(section.before, section.text), "", 2)
            elif is_open:
                blocks += text_blocks(section.text, "text", 4)
        return blocks


def _section_spans(section: Section, palette: Palette) -> tuple[list[Span], list[Span]]:
    style = {"": palette.muted, "removed": palette.error}.get(section.change, palette.success)
    glimpse = "" if section.source.startswith("tool ") else one_line(section.text, 120)
    left = [(f"{_CHANGE_SIGNS[section.change]} ", style), (one_line(section.source), palette.text)]
    return [*left, (f"  {glimpse}", palette.muted)], [(f"≈{section.tokens:,}", palette.muted)]


def _progress_of(subject: Step | AgentNode | None) -> object:
    match subject:
        case AgentNode():
            return subject.status, len(subject.steps), len(subject.output)
        case ModelStep():
            return step_status(subject), subject.text, len(subject.thinking)
        case ToolStep():
            return step_status(subject), subject.edited_arguments, subject.edited_output
    return None


def _hold_blocks(step: Step) -> list[Block]:
    if not (hold := step.node.holds.get(step.number)):
        return []
    return text_blocks(f"‖ Paused {hold.when} this step.\n{hold.reason}".strip(), "warning")


def _agent_blocks(node: AgentNode) -> list[Block]:
    did = receipt(node)
    done = [count(did.tool_calls, "tool call"), count(did.commands_run, "command")]
    done += [
        count(did.tool_errors, "error"),
        f"changed {', '.join(did.files_changed) or 'no files'}",
    ]
    blocks = text_blocks(f"{facts(node)} · lane {node.start.lane}\n{' · '.join(done)}", "muted")
    blocks += _heading("Task") + text_blocks(node.start.task)
    for message in node.said_by_user[1:]:
        blocks += _heading("Added by you") + text_blocks(message.text)
    if node.error:
        blocks += _heading("Why it ended") + text_blocks(node.error, "error")
    return [*blocks, *_heading("Result"), *_markdown(node.output)] if node.output else blocks


def _markdown(text: str) -> Sequence[Block]:
    blocks = MarkdownBlocks().of(text)
    blocks[0].gap = False
    return blocks


def _reply_blocks(step: ModelStep) -> list[Block]:
    about = [step.model, "replayed" if step.replayed else duration(step.seconds)]
    if step.reply:
        usage = step.reply.usage
        rough, cached = (
            "≈" * usage.estimated,
            f" ({quantity(usage.cached)} cached)" * bool(usage.cached),
        )
        about += [f"{rough}{usage.input:,} in{cached}", f"{rough}{usage.output:,} out"]
        about += [] if step.replayed else [money(usage.cost)]
    blocks = text_blocks(" · ".join(about), "muted") if step.started_at else []
    if step.error:
        blocks += text_blocks(step.error, "error")
    if step.thinking:
        blocks += _heading("Thinking") + text_blocks(step.thinking.strip(), "muted")
    if step.text.strip() or step.calls:
        blocks += [*_heading("Reply"), *_markdown(step.text)]
    for each in step.calls:
        blocks += text_blocks(f"→ {one_line(f'{each.call.name} {each.subject}')}", "primary")
    if step.reply and step.reply.text != step.text:
        blocks += _heading("Reply before your edit") + text_blocks(step.reply.text, "muted")
    return blocks


def _tool_blocks(step: ToolStep) -> list[Block]:
    about = [
        step.call.name,
        step_status(step),
        "replayed" if step.replayed else duration(step.seconds),
    ]
    blocks = text_blocks(" · ".join(about + [f"by the {step.by}"] * (step.by != "model")), "muted")
    if step.stale:
        blocks += text_blocks(
            "Files have changed since this ran. Press r to run it again.", "warning"
        )
    blocks += _heading("Arguments") + call_blocks(step, 0)
    if step.edited_arguments:
        blocks += _heading("Arguments before your edit") + code_blocks(step.call.arguments, "json")
    if not step.result:
        return blocks
    if step.result.diff:
        blocks += _heading("Change") + diff_blocks(step.result.diff, step.subject)
    blocks += _heading("Result") + text_blocks(_readable(step))
    if step.edited_output:
        blocks += _heading("Result before your edit") + text_blocks(step.result.output, "muted")
    return blocks


def _readable(step: ToolStep) -> str:
    with suppress(msgspec.DecodeError):
        return as_json(msgspec.json.decode(step.output)) if step.children else step.output
    return step.output
