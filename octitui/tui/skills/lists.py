"""The rows of the Skills pane: skills, requests and test runs."""

from octitui.display import count, duration, one_line, quantity
from octitui.skills.diagnosis import Placing
from octitui.skills.results import Trial
from octitui.skills.service import Listing
from octitui.tui.chooser import Chooser
from octitui.tui.text.lines import Span, spread
from octitui.tui.themes import Palette

_OUTCOMES = {
    "": ("·", "muted"),
    "pass": ("✓", "success"),
    "miss": ("✗", "error"),
    "error": ("!", "warning"),
}


class SkillList(Chooser[Listing]):
    def row(self, item: Listing, width: int, palette: Palette) -> list[list[Span]]:
        (skill, root, bar, _), tally, brief, _ = item
        if bar:
            mark = ("✗", palette.error) if bar == "broken" else ("○", palette.muted)
        else:
            mark = ("!", palette.warning) if brief else ("●", palette.success)
        name = [mark, (f" {skill.name}", palette.muted if bar else palette.strong)]
        is_pinned = not bar and skill.name in self.app.session.state.pinned_skills
        name += [("  pinned", palette.accent)] * is_pinned
        state = "other system" if bar == "system" else brief
        about = one_line(state or skill.description), mark[1] if state else palette.muted
        use = f"★ {tally.stars:.1f} · {count(tally.runs, 'run')} ", palette.muted
        return [
            spread(name, [use], width),
            spread([("  ", palette.text), about], [(f"{root.source} ", palette.muted)], width),
        ]


class BenchRows(Chooser[Placing | Trial]):
    def row(self, item: Placing | Trial, width: int, palette: Palette) -> list[list[Span]]:
        if isinstance(item, Placing):
            mark, style = _OUTCOMES["pass" if item.is_right else "miss"]
            title, below = item.request.query, str(item)
            aside = "should" if item.request.should_trigger else "should not"
        else:
            mark, style = _OUTCOMES[item.outcome]
            title, below = item.label, next(iter(item.faults), "")
            below = (
                below or item.is_done * f"{quantity(item.tokens)} tokens · {duration(item.seconds)}"
            )
            aside = item.outcome or ("running" if item.session else "")
        marked = getattr(palette, style)
        return [
            spread(
                [(f"{mark} ", marked), (one_line(title), palette.text)],
                [(f"{aside} ", palette.muted)],
                width,
            ),
            spread(
                [(f"  {one_line(below)}", palette.muted if style == "success" else marked)],
                [],
                width,
            ),
        ]
