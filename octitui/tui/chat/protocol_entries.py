"""A protocol's blocks and calls in the chat: as much as their `display` lets the user see."""

from octitui.display import duration, one_line
from octitui.journal.nodes import AgentNode, ToolStep
from octitui.journal.trace import shown_status, sign, step_status
from octitui.tui.chat.entries import BODY, MARGIN, Fold, call_blocks
from octitui.tui.text.blocks import Block, MarkdownBlocks, text_blocks
from octitui.tui.text.lines import Line, spread
from octitui.tui.themes import Palette

_QUESTION = """\
{tool} has nothing to run, so you give its result. Type it below, as text or JSON. \
"error: why" fails the call."""


def _row(label: str, status: str, seconds: float, detail: str = "") -> Block:
    def draw(width: int, palette: Palette) -> list[Line]:
        style = palette.of_status(status)
        left = [(f"{sign(status)} ", style), (one_line(label), palette.primary)]
        left.append((f"  {one_line(detail)}", palette.muted))
        words = {"ok": duration(seconds) if seconds >= 1 else "", "running": "", "error": "failed"}
        return [Line(spread(left, [(words.get(status, status), style)], width))]

    return Block(draw, margin=MARGIN)


def block_entry(node: AgentNode, fold: Fold) -> list[Block]:
    assert node.start.block
    look, status = node.start.block.look, shown_status(node)
    if look.display != "stream" or not node.output:
        return [_row(look.label, status, node.seconds)]
    glimpse = "" if fold.is_open else node.output[-70:] if status == "running" else node.output
    row = fold.row(
        bool(fold.is_open),
        lambda palette: (
            [(one_line(look.label), palette.primary), (f"  {one_line(glimpse)}", palette.muted)],
            [(sign(status), palette.of_status(status))],
        ),
    )
    return [row, *(MarkdownBlocks(BODY).of(node.output) if fold.is_open else ())]


def call_entry(step: ToolStep, fold: Fold, is_asked: bool) -> list[Block]:
    assert step.look
    display, label, status = step.look.display, step.look.label, step_status(step)
    if step.request and is_asked:
        question = text_blocks(_QUESTION.format(tool=step.request.tool), "guide", MARGIN)
        return [_row(step.request.tool, "asking", 0), *call_blocks(step, BODY), *question]
    if step.request and status == "running":
        return [_row(step.request.tool, "pending", 0)]
    if display == "hidden":
        return []
    if display != "stream":
        is_telling = display == "description" and not step.ended_at
        return [_row(label, status, step.seconds, step.arguments_text if is_telling else "")]
    is_open = fold.is_open is not False and not step.children
    row = fold.row(
        is_open,
        lambda p: ([(one_line(label), p.primary)], [(sign(status), p.of_status(status))]),
    )
    result = text_blocks(step.output, "muted", BODY) if step.output else []
    return [row, *(call_blocks(step, BODY) + result if is_open else [])]
