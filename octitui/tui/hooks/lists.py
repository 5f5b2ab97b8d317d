"""The tabs, the list of hooks and the log."""

from collections.abc import Callable
from functools import partial

from octitui.display import duration, money, one_line
from octitui.hooks.definition import id_of
from octitui.hooks.managing import Summary, local_time
from octitui.hooks.store import Entry
from octitui.journal.trace import sign
from octitui.tui.canvas import Canvas
from octitui.tui.chooser import Chooser
from octitui.tui.text.lines import Line, Span, Target, shortened, spread, width_of
from octitui.tui.themes import Palette

TABS = {"hooks": "Hooks", "tasks": "Recurring tasks", "log": "Log"}
# The status of an agent that has the same sign and colour.
_LIKE = {"active": "running", "paused": "paused", "done": "ok", "success": "ok"}


def mark(status: str, palette: Palette) -> Span:
    like = _LIKE.get(status, status)
    return f"{sign(like)} ", palette.of_status(like)


class Tabs(Canvas):
    DEFAULT_CSS = "Tabs { height: 1; }"

    def __init__(self, choose: Callable[[str], object]) -> None:
        super().__init__()
        self.chosen, self.counts, self._choose = "hooks", dict[str, int](), choose

    def draw(self, width: int, height: int, palette: Palette) -> list[Line]:
        left, targets = [(" ", palette.text)], list[Target]()
        for number, (name, title) in enumerate(TABS.items(), 1):
            start, style = (
                width_of(left),
                palette.open_tab if name == self.chosen else palette.muted,
            )
            size = f" ({self.counts[name]:,})" if self.counts.get(name) else ""
            left += [(f"{number} ", palette.primary), (title + size, style), ("   ", palette.text)]
            targets.append((start, width_of(left), partial(self._choose, name)))
        hooks = self.app.engine.hooks
        state = hooks.webhook_address.removeprefix("http://").partition("/")[0]
        state = (
            "run by another octitui" if hooks.is_elsewhere else state and f"listening on {state}"
        )
        right = shortened([(f"{state} ", palette.muted)], max(0, width - width_of(left)))
        return [Line(spread(left, right, width), targets=targets)]


class HookList(Chooser[Summary]):
    def row(self, item: Summary, width: int, palette: Palette) -> list[list[Span]]:
        status, why = item.standing
        own = f"{item.path}: "
        warning = next((w for w in self.app.engine.hooks.warnings if w.startswith(own)), "")
        lead = mark(status, palette)
        if status == "error":
            below = why, palette.error
        elif status == "active" and warning:  # it is on, and would do nothing
            lead, below = ("! ", palette.warning), (warning.removeprefix(own), palette.warning)
        else:
            action = (
                f" → {item.hook.file.action.type}" if item.hook and not item.is_schedule else ""
            )
            below = item.when + action, palette.muted
        title = one_line(item.hook.title if item.hook else item.id), palette.strong
        rows = [
            spread([lead, title], [(f"{status} ", lead[1])], width),
            spread([(f"  {one_line(below[0])}", below[1])], [], width),
        ]
        if self.shows_times:
            times = f"  next {local_time(item.next_run)} · last {local_time(item.last_run)}"
            rows.append(spread([(times, palette.muted)], [], width))
        return rows

    shows_times = False


class LogList(Chooser[Entry]):
    def row(self, item: Entry, width: int, palette: Palette) -> list[list[Span]]:
        name = [mark(item.status, palette), (one_line(id_of(item.hook)), palette.strong)]
        name += [(" test", palette.muted)] * (item.source == "manual_test")
        facts = [duration(item.duration_ms / 1000)] * (item.status != "skipped")
        facts += [money(item.cost)] * bool(item.cost)
        said = f"  {one_line(item.error or item.result)}"
        return [
            spread(name, [(f"{local_time(item.at)} ", palette.muted)], width),
            spread(
                [(said, palette.error if item.status == "error" else palette.muted)],
                [(f"{' · '.join(facts)} ", palette.muted)],
                width,
            ),
        ]
