"""A hook as a form and as YAML, kept in step, with what it would do below them."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import TextArea

from octitui.config.editing import read_for_editing
from octitui.errors import FileError, OctituiError
from octitui.hooks import trials
from octitui.hooks.definition import TRIGGERS, Hook, TriggerType, variables_of
from octitui.hooks.fields import LABELS, Fields
from octitui.hooks.rewriting import edit_yaml
from octitui.hooks.service import Hooks
from octitui.hooks.trials import Past
from octitui.tui.document import Document
from octitui.tui.file_editor import FileEditor
from octitui.tui.form import Field, Form
from octitui.tui.hooks.details import preview_blocks
from octitui.tui.hooks.variables import Variables
from octitui.tui.pane import Frame
from octitui.tui.text.blocks import Block, text_blocks

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp

BOTH_COLUMNS = 100


class _CheckedEditor(FileEditor):
    async def save(self) -> None:
        hooks = self.app.engine.hooks
        if self.path:
            try:
                await asyncio.to_thread(hooks.read, self.path, self.area.text)
            except FileError as error:
                raise OctituiError(f"Not saved. Line {error.line}: {error.problem}") from error
        await super().save()
        await hooks.reload()


class HookEditor(Vertical):
    DEFAULT_CSS = """
    HookEditor {
        & > Horizontal { height: 1fr; }
        #form, #yaml { width: 1fr; }
        Form { height: 1fr; padding-left: 1; }
        #preview { height: 32%; min-height: 6; padding-left: 1; }
    }
    """
    app: "OctituiApp"

    def __init__(self, hooks: Hooks) -> None:
        super().__init__()
        self._hooks = hooks
        self.form = Form(changed=self._field_changed)
        self.file = _CheckedEditor(hooks.check, self._text_changed)
        self.variables, self.preview = Variables(), Document()
        self._frames = [
            Frame(part, id=name)
            for name, part in (("form", self.form), ("yaml", self.file), ("preview", self.preview))
        ]
        self._shows_yaml = False  # where only one of the two fits
        self._typed: dict[str, str] = {}  # also into fields that have gone since
        self._past: dict[TriggerType, list[Past]] = {}
        self._rebuilding = asyncio.Lock()

    def compose(self) -> ComposeResult:
        yield Horizontal(*self._frames[:2])
        yield from (self.variables, self._frames[2])

    async def open(self, path: Path, starter: str = "", line: int = 0) -> None:
        """With a `line`, the YAML has the focus."""
        self._typed, self._past, self._shows_yaml = {}, {}, bool(line)
        self.preview.show([])
        await self.file.open(path, line=line)
        if starter:
            self.file.set_text(starter)
        await self._fill_form()
        self.file.check()
        self._focus()

    async def discard(self) -> None:
        if path := self.file.path:
            self.file.set_text(await asyncio.to_thread(read_for_editing, path))

    @property
    def entrance(self) -> TextArea:
        return self.file.area if self._shows_yaml or not self.form.entries else self.form.entries[0]

    def switch_side(self) -> None:
        self._shows_yaml = not self.file.has_focus_within
        self._focus()

    def _focus(self) -> None:
        self._shows_yaml |= not self.form.entries
        self.update()
        self.screen.set_focus(self.entrance)

    def update(self) -> None:
        form, yaml, preview = self._frames
        is_wide = self.app.size.width >= BOTH_COLUMNS
        form.display, yaml.display = is_wide or not self._shows_yaml, is_wide or self._shows_yaml
        form.entitle("Form" if is_wide else self.file.title, "" if is_wide else "^f YAML")
        yaml.entitle(self.file.title, "" if is_wide else "^f form")
        preview.entitle("What it would do", "pgdn: there is more" * self.preview.more_below)
        self.variables.follow()

    def draft(self) -> Hook:
        """The hook as it stands, saved or not. Raises FileError."""
        assert self.file.path
        return self._hooks.read(self.file.path, self.file.area.text)

    def _field_changed(self, name: str, value: str) -> None:
        text, self._typed = self.file.area.text, self._typed | self.form.values
        try:
            changes = Fields(self.file.path or Path(), text).changes(name, value, self._typed)
            self.file.set_text(edit_yaml(text, changes))
        except FileError as error:
            self.app.flash(f"Fix line {error.line} of the YAML first")
        self.app.request_frame(at_once=True)

    def _text_changed(self) -> None:
        self.app.in_background(self._fill_form())
        self.run_worker(self._show_preview, group="preview", exclusive=True)  # type: ignore[arg-type]

    async def _fill_form(self) -> None:
        async with self._rebuilding:
            with suppress(FileError):  # while the YAML is broken, the form stays as it was
                values = Fields(self.file.path or Path(), self.file.area.text).values
                # What is being typed may not read back quite as it was written.
                values |= {e.field.name: e.text for e in self.form.entries if e.has_focus}
                if values.keys() == self.form.values.keys():
                    return self.form.set_values(values)
                fields = [Field(n, LABELS[n].label, v, *LABELS[n][1:]) for n, v in values.items()]
                await self.form.set_fields(fields)
        return None

    async def _show_preview(self) -> None:
        blocks: list[Block] = []
        for issue in self.file.issues if not self._frames[1].display else ():
            blocks += text_blocks(issue.message, issue.severity)
        try:
            file = (await asyncio.to_thread(self.draft)).file
            if (kind := file.trigger.type) not in self._past:
                self._past[kind] = await trials.past_events(self._hooks, kind)
            past = self._past[kind]
            events = [*(each.event for each in past), trials.sample(file)]
            self.variables.known = variables_of(kind)
            self.variables.events = [each.values for each in events]
            blocks += await asyncio.to_thread(preview_blocks, self._hooks, file, past)
        except FileError:
            self._offer_variables()
            blocks = blocks or text_blocks("This shows once the errors are fixed.", "muted")
        except OctituiError as error:
            blocks += text_blocks(str(error), "error")
        self.preview.show(blocks)
        self.app.request_frame()

    def _offer_variables(self) -> None:
        """A hook that is half written is when they are needed most."""
        typed = self.form.values.get("trigger.type")
        if kind := next((each for each in TRIGGERS if each == typed), None):
            self.variables.known = variables_of(kind)
