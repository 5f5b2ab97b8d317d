"""How each item of the timeline looks."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from octitui.display import as_json, count, duration, one_line, quantity
from octitui.journal.events import File, Noticed, PartStored
from octitui.journal.nodes import AgentNode, Message, ModelStep, ToolStep
from octitui.journal.trace import activity, shown_status, sign, step_status, turn_facts
from octitui.tui.text.blocks import (
    GAP,
    Block,
    MarkdownBlocks,
    code_blocks,
    diff_blocks,
    text_blocks,
)
from octitui.tui.text.lines import Line, Span, clean, indent, spread, wrap
from octitui.tui.text.pictures import picture_lines
from octitui.tui.themes import Palette

if TYPE_CHECKING:
    from PIL.Image import Image

MARGIN, BODY = 3, 5
FOLDED_DIFF_LINES, FOLDED_ERROR_LINES, FOLDED_MESSAGE_LINES = 24, 8, 20
_NOTICES = {"info": ("·", "text"), "warning": ("!", "warning"), "error": ("✗", "error")}
Spans = Callable[[Palette], tuple[list[Span], list[Span]]]


class Fold(Struct, frozen=True):
    """`is_open` is None until the user has chosen."""

    is_open: bool | None
    toggle: Callable[[bool], None]

    def row(self, is_open: bool, spans: Spans, margin: int = MARGIN) -> Block:
        def draw(width: int, palette: Palette) -> list[Line]:
            left, right = spans(palette)
            left = [("▾ " if is_open else "▸ ", palette.muted), *left]
            click = partial(self.toggle, not is_open)
            return [Line(spread(left, right, width), 2, targets=[(0, width, click)])]

        return Block(draw, margin=margin)

    def more(self, hidden: str, margin: int) -> Block:
        def draw(width: int, palette: Palette) -> list[Line]:
            click = partial(self.toggle, True)
            return [Line([(f"… {hidden} more", palette.muted)], targets=[(0, width, click)])]

        return Block(draw, margin=margin)


def _marked(mark: str, mark_style: str, text: str, style: str) -> list[Block]:
    first, *rest = text_blocks(text, style, MARGIN)

    def draw(width: int, palette: Palette) -> list[Line]:
        return indent(
            first.draw(width - MARGIN, palette), (f" {mark} ", getattr(palette, mark_style))
        )

    return [Block(draw, first.source, gap=True), *rest]


def message_blocks(message: Message, parts: list[PartStored], fold: Fold) -> list[Block]:
    text = (message.shown or message.text).strip("\n")
    if message.role != "user":
        return list(MarkdownBlocks(MARGIN).of(text))
    head = "\n".join(text[:2000].split("\n")[:FOLDED_MESSAGE_LINES])
    blocks = _marked("❯", "heading", text if fold.is_open else head, "strong")
    if head != text and not fold.is_open:
        blocks.append(fold.more(count(len(text) - len(head), "character"), MARGIN))
    for number in message.parts:
        blocks += text_blocks(f"+ {parts[number].source}", "muted", MARGIN)
    return blocks


def notice_blocks(notice: Noticed) -> list[Block]:
    if notice.level == "narration":
        return text_blocks(notice.text, "aside", MARGIN)
    mark, style = _NOTICES[notice.level]
    return _marked(mark, style, notice.text, style)


def ending_blocks(root: AgentNode) -> list[Block]:
    footer = text_blocks(turn_facts(root), "muted", MARGIN)
    if root.status == "ok":
        is_said = root.start.trigger and root.start.trigger.name  # by its blocks
        said = MarkdownBlocks(MARGIN).of("" if is_said else root.given_output)
        return [*said, GAP, *footer] if root.spend.calls or not root.start.is_command else [*said]
    style = "warning" if root.status in ("cancelled", "interrupted") else "error"
    return (
        _marked(
            sign(root.status),
            style,
            root.error or "Interrupted. /resume finishes this turn.",
            style,
        )
        + footer
    )


def reply_blocks(step: ModelStep, markdown: MarkdownBlocks, fold: Fold) -> list[Block]:
    blocks = []
    if thinking := step.thinking.strip():
        is_live = step.status == "running" and not step.text
        glimpse = "" if fold.is_open else one_line(thinking[-70:] if is_live else thinking)
        row = fold.row(bool(fold.is_open), lambda p: ([(f"thinking  {glimpse}", p.muted)], []))
        blocks += [GAP, row, *(text_blocks(thinking, "muted", BODY) if fold.is_open else [])]
    return [*blocks, *markdown.of(step.text)]


def tool_blocks(step: ToolStep, fold: Fold) -> list[Block]:
    if step.children:
        return [block for child in step.children for block in child_blocks(child, fold)]
    result = step.result
    if step.by == "user":
        return text_blocks(result.output, "text", MARGIN) if result else []
    is_notable = bool(result and (result.diff or step.status in ("error", "denied")))
    is_open = is_notable if fold.is_open is None else fold.is_open
    row = fold.row(is_open, partial(_tool_spans, step))
    if not is_open:
        return [row]
    if result and result.diff:
        rows = result.diff.split("\n")
        shown = (
            rows if fold.is_open or len(rows) < FOLDED_DIFF_LINES + 4 else rows[:FOLDED_DIFF_LINES]
        )
        more = [fold.more(count(len(rows) - len(shown), "line"), BODY)] if shown != rows else []
        return [row, *diff_blocks("\n".join(shown), step.subject, BODY), *more]
    output = step.output.rstrip()
    if fold.is_open:
        return [
            row,
            *call_blocks(step, BODY),
            *(text_blocks(output, "muted", BODY) if output else []),
        ]
    ending = "\n".join(output[-1000:].split("\n")[-FOLDED_ERROR_LINES:])
    more = (
        [fold.more(count(len(output) - len(ending), "character"), BODY)] if ending != output else []
    )
    return [row, *more, *text_blocks(ending, "muted", BODY)]


def file_blocks(file: File, path: Path, picture: "Image | None") -> list[Block]:
    def draw(width: int, palette: Palette) -> list[Line]:
        name = [("↓ ", palette.success), (one_line(file.name), palette.strong)]
        return [Line([*name, (f"  {quantity(file.size)}B", palette.muted)])]

    preview = [Block(partial(picture_lines, picture), "", BODY)] if picture else []
    return [Block(draw, margin=MARGIN), *text_blocks(str(path), "muted", BODY), *preview]


def call_blocks(step: ToolStep, margin: int) -> list[Block]:
    if step.arguments is None:
        return code_blocks(step.arguments_text, "", margin)
    if list(step.arguments) == ["command"]:
        return code_blocks(step.subject, "bash", margin)
    return code_blocks(as_json(step.arguments), "json", margin)


def _tool_spans(step: ToolStep, palette: Palette) -> tuple[list[Span], list[Span]]:
    owner = [(f"{one_line(step.node.role)} › ", palette.accent)] if step.node.parent else []
    role = (step.arguments or {}).get("role") if step.call.name == "spawn_child" else None
    name = (
        (one_line(str(role)), palette.accent)
        if role
        else (one_line(step.call.name), palette.primary)
    )
    left = [*owner, name]
    left.append((f"  {one_line(step.subject)}", palette.text))
    if (status := step_status(step)) in ("paused", "stale"):
        return left, [(f"{sign(status)} {status}", palette.of_status(status))]
    if step.result and (diff := "\n" + step.result.diff).strip():
        added, removed = diff.count("\n+"), diff.count("\n-")
        return left, [(f"+{added}", palette.success), (f" −{removed}", palette.error)]
    if step.status == "ok":
        return left, [(duration(step.seconds) if step.seconds >= 1 else "", palette.muted)]
    words = {
        "asking": "needs approval",
        "pending": "waiting",
        "skipped": "not run",
        "error": "failed",
    }
    label = f"{sign(step.status)} {words.get(step.status, step.status)}"
    return left, [(label, palette.of_status(step.status))]


def child_blocks(child: AgentNode, fold: Fold) -> Sequence[Block]:
    def spans(palette: Palette) -> tuple[list[Span], list[Span]]:
        status = shown_status(child)
        summary = activity(child) or one_line(child.output.lstrip("#*\n ").partition("\n")[0])
        name = f"{child.start.label} · {child.role}" if child.start.stage else child.role
        left = [(one_line(name), palette.accent), (f"  {summary}", palette.text)]
        return left, [
            (f"{sign(status)} ", palette.of_status(status)),
            (duration(child.seconds), palette.muted),
        ]

    row = fold.row(bool(fold.is_open), spans)
    if not fold.is_open:
        return [row]
    calls = child.tool_steps
    steps = "\n".join(f"{sign(s.status)} {one_line(f'{s.call.name}  {s.subject}')}" for s in calls)
    return [
        row,
        *text_blocks(f"Task: {child.start.task}\n{steps}".strip(), "muted", BODY),
        *MarkdownBlocks(BODY).of(child.output),
        *(text_blocks(child.error, "error", BODY) if child.error else []),
        GAP,
    ]


def welcome_lines(width: int, palette: Palette) -> list[Line]:
    tips = [
        ("Ask for work", "“Find why the tests fail, and fix it”"),
        ("Use the swarm", "“Have the swarm audit this repo for security and speed”"),
        ("Name a file", "@README.md"),
        ("Watch and pause", "F2 opens the Swarm pane, and F5 pauses every agent"),
        ("See the rest", "/help"),
    ]
    lines = [Line(), Line([("octitui", palette.heading)])]
    lines += [
        *wrap([("Agents that work on the files in this folder.", palette.muted)], width),
        Line(),
    ]
    for what, how in tips:
        lines += indent(
            wrap([(clean(how), palette.muted)], width - 18), (f"{what:18}", palette.text)
        )
    return lines
