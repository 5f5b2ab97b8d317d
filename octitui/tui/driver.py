"""Textual's terminal driver for Unix, with a reader of keys that sleeps until there are some."""

import os
from codecs import getincrementaldecoder
from select import select

from textual._xterm_parser import XTermParser
from textual.constants import ESCAPE_DELAY
from textual.drivers.linux_driver import LinuxDriver


class QuietDriver(LinuxDriver):
    """Textual's own looks ten times a second whether it should stop, which was most of idle CPU."""

    def start_application_mode(self) -> None:
        self.disable_input()  # SIGCONT starts it again, even if nothing had stopped it
        self._stopped, self._stop = os.pipe()
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def run_input_thread(self) -> None:
        parser, decoder = XTermParser(), getincrementaldecoder("utf-8")("replace")
        wait = None
        while self._stopped not in (ready := select([self.fileno, self._stopped], [], [], wait)[0]):
            if not ready:  # an escape that nothing followed is the Esc key
                messages, wait = parser.tick(), None
            elif data := os.read(self.fileno, 4096):
                text = decoder.decode(data)
                messages, wait = parser.feed(text) if text else (), ESCAPE_DELAY
            else:
                return
            for message in messages:
                self.process_message(message)

    def write(self, data: str) -> None:
        # While an editor has the terminal, frames would fill a queue and then block the loop.
        if self._writer_thread and self._writer_thread.is_alive():
            super().write(data)

    def disable_input(self) -> None:
        if self._key_thread:
            os.close(self._stop)
            super().disable_input()
            os.close(self._stopped)
            self._key_thread = None
