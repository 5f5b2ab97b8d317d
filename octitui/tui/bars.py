"""The lines at the top and the bottom of the screen."""

import time
from collections.abc import Callable
from functools import partial

from octitui.display import count, money, one_line
from octitui.journal.trace import activity
from octitui.tui.canvas import Canvas
from octitui.tui.keys import key_label
from octitui.tui.pane import TABS
from octitui.tui.text.lines import Line, Span, Target, buttons, shortened, spread, width_of
from octitui.tui.themes import Palette

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MODES = {"plan": "plan: read only", "ask": "ask", "accept-edits": "accept edits"}


class TopBar(Canvas):
    DEFAULT_CSS = "TopBar { height: 1; }"

    def draw(self, width: int, height: int, palette: Palette) -> list[Line]:
        engine, session = self.app.engine, self.app.session
        lane, usage = engine.turns.root_lane(session), session.state.conversation.last_usage
        facts = [one_line(lane.primary.rpartition("/")[2], 40) if lane else "no model"]
        if lane and usage and (window := engine.models.context_of(lane.primary)):
            facts.append(f"{(usage.input + usage.output) / window:.0%} of context")
        if session.state.spend.calls:
            facts.append(money(session.state.spend.cost))
        left, targets = [(" octitui  ", palette.heading)], list[Target]()
        for name in TABS:
            is_open = name == self.app.desk.shown.tab
            tab = f" {name.capitalize()} ", palette.open_tab if is_open else palette.muted
            start, click = width_of(left), partial(self.app.call_later, self.app.action_do, name)
            left.append(tab)
            targets.append((start, width_of(left), click))
        while facts[1:] and len(" · ".join(facts)) + 2 > width - width_of(left):
            facts.pop(1 if len(facts) > 2 else 0)
        right = shortened(
            [(" · ".join(facts) + " ", palette.muted)], max(0, width - width_of(left) - 1)
        )
        folder = f"   {one_line(engine.config.paths.workspace.name)}", palette.muted
        left += [folder] * (width_of([*left, folder, *right]) < width)
        return [Line(spread(left, right, width), fill=palette.surface, targets=targets)]


class StatusBar(Canvas):
    DEFAULT_CSS = "StatusBar { height: 1; }"
    flash = ""

    def draw(self, width: int, height: int, palette: Palette) -> list[Line]:
        app, session = self.app, self.app.session
        mode_style = {"plan": palette.primary, "ask": palette.muted}.get(
            session.mode, palette.warning
        )
        mode = _MODES[session.mode]
        if app.engine.gate.approvals.says_yes(session) and session.mode != "plan":
            mode, mode_style = "approving all (--yes)", palette.warning
        right = [
            *shortened(self._doing(palette), max(0, width - len(mode) - 16)),
            (f"{mode} ", mode_style),
        ]
        room = width - width_of(right) - 2
        [hints, *_] = buttons(self._hints(palette), room)
        left = shortened([(" ", palette.text), *hints.spans], room + 1)
        gap = " " * (width - width_of(left) - width_of(right)), palette.text
        targets = [(start + 1, end + 1, click) for start, end, click in hints.targets]
        targets.append(
            (width - len(mode) - 1, width, partial(app.call_later, app.action_do, "mode"))
        )
        return [Line([*left, gap, *right], targets=targets)]

    def _hints(self, palette: Palette) -> list[tuple[list[Span], Callable[[], object]]]:
        """What the user is most likely to want now. Those that do not fit are left out."""
        app, pane = self.app, self.app.desk.shown
        is_chat = pane is app.desk.chat
        if pane.has_focus_within and (keys := pane.hints()):
            return [
                (
                    [(key_label(key), palette.primary), (f" {label}", palette.muted)],
                    partial(app.call_later, pane.press, key),
                )
                for key, label in keys
            ]
        hints = [("continue", "continue"), ("step", "step")] * any(
            s.state.held for s in app.sessions
        )
        if app.session.busy or app.session.is_elsewhere:
            hints += [("stop", "stop")] + [("pause", "pause")] * (app.session.busy and not hints)
        hints += [("bottom", "to the end")] * (app.desk.chat.transcript.more_below and is_chat)
        hints += [("newline", "new line"), ("swarm", "swarm")] if is_chat else [("chat", "chat")]
        hints += [("help", "help"), ("commands", "commands"), ("mode", "mode")]
        enter = [("tab", palette.primary), (" go to the pane", palette.muted)]
        offered = [app.button(*hint) for hint in hints]
        return [(enter, pane.entrance.focus), *offered] if pane.entrance else offered

    def _doing(self, palette: Palette) -> list[Span]:
        session = self.app.session
        state, text, style = session.state, "", palette.primary
        held = sum(len(each.state.held) for each in self.app.sessions)
        asking = sum(len(each.state.asking) for each in self.app.sessions)
        if self.flash:
            text = one_line(self.flash)
        elif state.awaited:
            text, style = "type the tool's result", palette.warning
        elif held or asking or (state.cards and not session.busy):
            waiting = [f"{held} paused"] if held else []
            if approvals := asking + len(state.cards):
                waiting.append(count(approvals, "approval"))
            text, style = " · ".join(waiting), palette.warning
        elif session.is_elsewhere:
            text = "running in another process"
        elif session.busy and session.running:
            root = state.turns[-1]
            doing = (
                count(len(session.running), "agent") if len(session.running) > 1 else activity(root)
            )
            text = f"{SPINNER[int(time.monotonic() * 5) % len(SPINNER)]} {doing}"
            style = palette.warning if root.waiting_for else style
        elif breakpoints := self.app.engine.debugger.breakpoints:
            text = count(len(breakpoints), "breakpoint")
        text = (
            one_line(state.waiting_for) or text or self.app.served_at.replace("http://", "serving ")
        )
        return [(text, style), (" · ", palette.muted)] if text else []
