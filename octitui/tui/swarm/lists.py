"""The tree of agents and the list of one agent's steps."""

import time

from octitui.display import duration, money, one_line, quantity
from octitui.journal.nodes import AgentNode, ModelStep, Step
from octitui.journal.trace import activity, shown_status, sign, step_status
from octitui.tui.background import address
from octitui.tui.chooser import Chooser
from octitui.tui.text.lines import Span, spread
from octitui.tui.themes import Palette

ONE_LINE_COLUMNS = 96


def time_bar(node: AgentNode, cells: int, palette: Palette) -> list[Span]:
    """When the agent worked, on the scale of its turn."""
    root, now = node.root, time.time()
    whole = max((root.ended_at or now) - root.start.at, 0.001)
    first = min(cells - 1, round((node.start.at - root.start.at) / whole * cells))
    last = max(
        first + 1, min(cells, round(((node.ended_at or now) - root.start.at) / whole * cells))
    )
    worked = "━" * (last - first), palette.of_status(shown_status(node))
    return [("·" * first, palette.border), worked, ("·" * (cells - last), palette.border)]


class AgentTree(Chooser[tuple[str, AgentNode]]):
    def row(self, item: tuple[str, AgentNode], width: int, palette: Palette) -> list[list[Span]]:
        lead, node = item
        status, style = shown_status(node), palette.of_status(shown_status(node))
        doing = activity(node) or one_line(node.start.label or node.start.task)
        access = None if node.parent or node.start.is_command else self.app.session_of(node).access
        name = [
            (lead, palette.muted),
            (f"{sign(status)} ", style),
            (one_line(node.role), palette.strong),
            (f" {address(self.app, node)}  ", palette.muted),
            (f"{one_line(access.name)}  " if access else "", palette.accent),
            (doing, palette.text if status in ("running", "ok") else style),
        ]
        spent = f"{quantity(node.spend.tokens)} · {money(node.spend.cost).removeprefix('cost ')}"
        if not node.spend.calls:
            spent = "replayed" if node.steps and node.steps[0].replayed else "no calls"
        facts = f"{spent} · {one_line(node.model.rpartition('/')[2], 24)}".removesuffix(" · ")
        clock = f" {duration(node.seconds):>6}", palette.muted
        if width >= ONE_LINE_COLUMNS:
            return [
                spread(
                    name,
                    [(f"{facts} ", palette.muted), *time_bar(node, width // 5, palette), clock],
                    width,
                )
            ]
        trunk = lead.replace("├", "│").replace("╰", " ") + ("│ " if node.children else "  ")
        below = [(trunk, palette.muted), (facts, palette.muted)]
        return [
            spread(name, [clock], width),
            spread(below, time_bar(node, width * 2 // 5 - 6, palette), width),
        ]


class StepList(Chooser[Step | AgentNode]):
    """The agent itself comes first, for its task and its result."""

    def row(self, item: Step | AgentNode, width: int, palette: Palette) -> list[list[Span]]:
        if isinstance(item, AgentNode):
            return [spread([("    Task and result", palette.text)], [], width)]
        status = step_status(item)
        if isinstance(item, ModelStep):
            name = "summary" if item.is_aside else "model"
            about = item.text or ", ".join(each.call.name for each in item.calls) or item.error
            is_edited = item.edited_request or (item.reply and item.reply.text != item.text)
        else:
            name, about = item.call.name, item.subject
            is_edited = item.edited_arguments or item.edited_output
        marks = [status] * (status in ("paused", "stale", "skipped")) + ["edited"] * bool(is_edited)
        marks.append(
            "replayed" if item.replayed else duration(item.seconds) if item.started_at else ""
        )
        left = [
            (f"{item.number + 1:>3} ", palette.muted),
            (f"{sign(status)} ", palette.of_status(status)),
            (one_line(name), palette.accent if isinstance(item, ModelStep) else palette.primary),
            (f"  {one_line(about)}", palette.text),
        ]
        return [spread(left, [(" ".join(marks).strip(), palette.muted)], width)]
