"""Leads the user through a sign-in."""

import asyncio

from textual.app import ComposeResult
from textual.binding import Binding

from octitui.errors import OctituiError
from octitui.journal.events import Level
from octitui.tools.office.account import Account, Prompts
from octitui.tools.office.redirect import open_in_browser
from octitui.tui.dialogs.dialog import Dialog
from octitui.tui.document import Document
from octitui.tui.form import Field, Form
from octitui.tui.text.blocks import GAP, text_blocks


class SignIn(Dialog[tuple[str, Level]]):
    """Closing it ends the sign-in."""

    AUTO_FOCUS = "Entry"
    BINDINGS = [Binding("ctrl+y", "copy", priority=True)]
    DEFAULT_CSS = "SignIn Document { height: 13; }"

    def __init__(self, account: Account, in_browser: bool) -> None:
        super().__init__()
        self._account, self._in_browser, self._url = account, in_browser, ""
        self._steps, self._pasted = Document(), asyncio.Queue[str]()
        self._form = Form(
            [Field("Address", hint="only if asked for above")], submitted=self._submit
        )

    def compose(self) -> ComposeResult:
        keys = "^y copy the address · esc cancel"
        yield self.frame(f"Sign in to {self._account.name}", keys, self._steps, self._form)

    def on_mount(self) -> None:
        self.run_worker(self._sign_in())

    def _show(self, steps: str, url: str) -> None:
        if url != self._url:
            open_in_browser(url)
        self._url = url
        self._steps.show([*text_blocks(steps), GAP, *text_blocks(url, "primary")])

    def _submit(self) -> None:
        self._pasted.put_nowait(self._form.values["Address"])
        self._form.set_values({"Address": ""})

    def action_copy(self) -> None:
        self.app.copy(self._url)

    async def _sign_in(self) -> None:
        try:
            await self._account.sign_in(Prompts(self._show, self._pasted.get), self._in_browser)
            self.close((f"Signed in to {self._account.name}.", "info"))
        except OctituiError as error:
            self.close((str(error), "error"))
