"""What stands beside the editor: routing as you type, the preview, a trial run and the tests."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from textual.app import ComposeResult

from octitui.display import count
from octitui.errors import FileError
from octitui.journal.files import path_of
from octitui.journal.nodes import AgentNode
from octitui.journal.trace import activity, sign, step_status
from octitui.skills.cases import Request
from octitui.skills.diagnosis import Placing, placings, too_alike
from octitui.skills.front_matter import read_document
from octitui.skills.lint import tokens
from octitui.skills.reader import parse_skill
from octitui.skills.results import Results
from octitui.tui.canvas import Canvas
from octitui.tui.chat.entries import BODY, file_blocks
from octitui.tui.document import Document
from octitui.tui.pane import Frame
from octitui.tui.skills.lists import BenchRows
from octitui.tui.text.blocks import GAP, Block, MarkdownBlocks, text_blocks
from octitui.tui.text.lines import Line, buttons
from octitui.tui.text.pictures import thumbnail
from octitui.tui.themes import Palette

if TYPE_CHECKING:
    from PIL.Image import Image

    from octitui.tui.app import OctituiApp

VIEWS = ("routing", "preview", "try", "tests")
GLIMPSE_BYTES, FIRST_ANSWER_SECONDS, TABLE_COLUMNS = 1500, 0.5, 62
_NO_REQUESTS = """\
List requests that should reach this skill, and some that should not. Each shows its rank as you \
type. ^r comes here. Then + adds one that should, and - one that should not."""
_NO_TRY = "Press t to run a script with its arguments, or a whole request, in the sandbox."
_NO_TESTS = "Press r to run the cases in evals/evals.json, and the listed requests, with a model."


class _Tabs(Canvas):
    def __init__(self, bench: "Bench") -> None:
        super().__init__()
        self._bench = bench

    def draw(self, width: int, height: int, palette: Palette) -> list[Line]:
        styles = (palette.open_tab if view == self._bench.view else palette.muted for view in VIEWS)
        tabs = zip(VIEWS, styles, strict=True)
        return buttons(
            [
                ([(view.capitalize(), style)], partial(self._bench.switch, view))
                for view, style in tabs
            ],
            width,
        )


class Bench(Frame):
    DEFAULT_CSS = "Bench { padding-left: 1; }"
    app: "OctituiApp"

    def __init__(self) -> None:
        super().__init__()
        self.rows, self.notes, self._tabs = BenchRows(), Document(), _Tabs(self)
        self.view = "routing"
        self.results: Results | None = None
        self.tried: AgentNode | None = None
        self._placings: Sequence[Placing] = ()
        self._blocks: dict[str, Sequence[Block]] = {}
        self._shown: object = None

    def compose(self) -> ComposeResult:
        yield from (self._tabs, self.rows, self.notes)

    def clear(self) -> None:
        self.view, self.results, self.tried, self._placings, self._blocks = (
            "routing",
            None,
            None,
            (),
            {},
        )

    def switch(self, view: str) -> None:
        self.view, self.rows.index = view, 0
        self.notes.reset()
        self.app.request_frame(at_once=True)

    def say(self, view: str, blocks: Sequence[Block]) -> None:
        self._blocks[view] = blocks
        self.app.request_frame(at_once=True)

    def show_turn(self, turn: AgentNode) -> None:
        self.tried = turn
        self.app.request_frame()

    def show_results(self, results: Results) -> None:
        self.results = results
        self.app.request_frame()

    def update(self) -> None:
        trials = self.results.trials if self.results else []
        if self.view == "tests" and self.results and all(trial.is_done for trial in trials):
            notable = self.results.notable
            trials = [*notable, *(trial for trial in trials if trial not in notable)]
        self.rows.items = (
            self._placings if self.view == "routing" else trials * (self.view == "tests")
        )
        self.rows.index = min(self.rows.index, max(0, len(self.rows.items) - 1))
        self._tabs.styles.height = 2 if self.size.height > 12 else 1
        summary_rows = 10 if self.size.width < TABLE_COLUMNS else 7
        room = max(2, self.size.height - (summary_rows if self.view == "tests" else 3))
        self.rows.styles.height = min(2 * len(self.rows.items), room - room % 2)
        tried = self.tried and [(n.status, activity(n), len(n.steps)) for n in self.tried.subtree()]
        done = [trial.is_done for trial in trials]
        state = self.view, self._blocks.get(self.view), tried, done, summary_rows
        if state != self._shown:
            self._shown = state
            self.notes.show(self._notes(), keep_place=True)
        for part in (self._tabs, self.rows, self.notes):
            part.redraw()

    def _notes(self) -> Sequence[Block]:
        if self.view == "tests":
            text = (
                self.results.table(brief=self.size.width < TABLE_COLUMNS)
                if self.results
                else _NO_TESTS
            )
            return [GAP, *text_blocks(text, "text" if self.results else "muted")]
        if self.view == "try":
            return [*_turn_blocks(self.tried), *self._blocks.get("try", ())]
        return self._blocks.get(self.view, ())

    async def follow(
        self, file: Path, text: str, installed_as: str, requests: Sequence[Request]
    ) -> None:
        """Rank the requests as if this text were saved."""
        try:
            draft = parse_skill(file, text)
        except FileError as error:
            self._placings = ()
            return self.say("routing", [GAP, *text_blocks(error.problem, "error")])
        body = read_document(text).body
        offered = count(tokens(draft.description), "token")
        cost = f"About {offered} when offered, and {tokens(body):,} more when used."
        self.say(
            "preview",
            [
                GAP,
                *text_blocks(cost, "muted"),
                GAP,
                *text_blocks(draft.description, "aside"),
                *MarkdownBlocks().of(body),
            ],
        )
        router = await self.app.engine.skills.router()
        for patience in (FIRST_ANSWER_SECONDS, None):
            index = await router.with_draft(
                await router.index(patience=patience), draft, installed_as
            )
            self._placings = await placings(router, index, draft.name, requests)
            blocks = [] if requests else [GAP, *text_blocks(_NO_REQUESTS, "muted")]
            for other, likeness in too_alike(index, draft.name):
                warning = f"Too like {other.name} ({likeness:.0%}). Say what sets this one apart."
                blocks += [GAP, *text_blocks(warning, "warning")]
            self.say(
                "routing",
                [*blocks, GAP, *text_blocks(index.problem, "muted")] if index.problem else blocks,
            )
            if not index.problem:
                break
        return None

    async def show_files(self, turn: AgentNode) -> None:
        steps = (step for node in turn.subtree() for step in node.tool_steps)
        blocks = []
        for file in (file for step in steps if step.result for file in step.result.files):
            path = path_of(self.app.engine.config.paths.outputs, file)
            picture, start = await asyncio.to_thread(_glimpse, path)
            blocks += [GAP, *file_blocks(file, path, picture), *text_blocks(start, margin=BODY)]
        self.say("try", blocks)


def _glimpse(path: Path) -> tuple["Image | None", str]:
    with suppress(OSError), path.open("rb") as file:
        start = file.read(GLIMPSE_BYTES)
        return (thumbnail(path), "") if b"\0" in start else (None, start.decode(errors="replace"))
    return None, ""


def _turn_blocks(turn: AgentNode | None) -> list[Block]:
    if not turn:
        return [GAP, *text_blocks(_NO_TRY, "muted")]
    blocks = [GAP, *text_blocks(turn.start.task, "strong")]
    for step in (step for child in turn.children for step in child.tool_steps):
        blocks += text_blocks(f"{sign(step_status(step))} {step.call.name}", "muted")
    if turn.status == "running":
        return [*blocks, *text_blocks(activity([*turn.subtree()][-1]) or "starting", "muted")]
    return [*blocks, *MarkdownBlocks().of(turn.output), *text_blocks(turn.error, "error")]
