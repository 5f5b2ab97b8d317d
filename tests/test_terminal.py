"""The real program, in a real pseudo-terminal."""

import os
import re
import signal
import sys
import time
from contextlib import contextmanager

import pytest

from benchmarks.terminal_probe import Terminal
from tests.helpers import KEY, MODEL, OCTITUI

CRASHING = """
from octitui.__main__ import main
from octitui.tui.chat import entries

def broken(*arguments):
    raise ZeroDivisionError("planted")

entries.reply_blocks = broken
main()
"""


@pytest.mark.parametrize("way", ["quit", "sigterm", "crash"])
def test_the_terminal_is_restored_however_the_app_ends(model, home, way):
    program = [sys.executable, "-c", CRASHING] if way == "crash" else OCTITUI
    with Terminal([*program, "-m", MODEL]) as terminal:
        terminal.wait_for("for commands", 30)
        if way == "sigterm":
            terminal.process.send_signal(signal.SIGTERM)
        else:
            terminal.send("/quit\r" if way == "quit" else "work\r")
        assert terminal.process.wait(20) == (way == "crash")
        terminal._reader.join(5)
        raw = bytes(terminal.raw)
        assert terminal.cooked()
    modes = dict(re.findall(rb"\x1b\[\?(\d+)([hl])", raw))
    assert {modes[mode] for mode in (b"1000", b"1003", b"1004", b"1006", b"1049", b"2004")} == {
        b"l"
    }
    assert modes[b"25"] == b"h"
    assert raw.rfind(b"\x1b[<u") > raw.rfind(b"\x1b[>")
    assert b"Traceback" not in raw and KEY.encode() not in raw
    if way == "crash":
        assert b"errors.log" in raw
        assert "planted" in (home / "errors.log").read_text()


def test_keys_are_taken_while_litellm_still_loads(model):
    model.rules.append({"text": "through litellm"})
    with Terminal([*OCTITUI, "-m", "anthropic/unlisted"]) as terminal:
        terminal.wait_for("for commands", 30)
        terminal.send("do the work\ntwo lines\r")
        terminal.wait_for("through litellm", 60)
        terminal.wait_for("cost unknown")
    assert model.requests[0]["user"] == "do the work\ntwo lines"


def test_a_lone_escape_is_a_key(model):
    model.rules.append({"text": "word " * 5000, "rate": 20})
    with Terminal([*OCTITUI, "-m", MODEL]) as terminal:
        terminal.wait_for("for commands", 30)
        terminal.send("do the work\r")
        terminal.wait_for("word word")
        terminal.send("\x1b")
        terminal.wait_for("Stopped")


def test_bytes_that_are_split_or_not_utf8_do_not_end_the_app(model):
    with Terminal([*OCTITUI, "-m", MODEL]) as terminal:
        terminal.wait_for("for commands", 30)
        for piece in (b"caf", b"\xc3", b"\xa9 caf\xe9 end"):
            os.write(terminal._fd, piece)
            time.sleep(0.2)
        terminal.wait_for("café caf\ufffd end")


@pytest.mark.parametrize("stop", [signal.SIGTSTP, signal.SIGSTOP])
def test_the_app_takes_keys_and_quits_after_being_suspended(model, stop):
    with Terminal([*OCTITUI, "-m", MODEL]) as terminal:
        terminal.wait_for("for commands", 30)
        terminal.process.send_signal(stop)
        os.waitpid(terminal.process.pid, os.WUNTRACED)
        queries = terminal.raw.count(b"\x1b[?2026$p")
        terminal.process.send_signal(signal.SIGCONT)
        while terminal.raw.count(b"\x1b[?2026$p") == queries:  # asked once it reads keys again
            time.sleep(0.01)
        terminal.send("/quit\r")
        assert terminal.process.wait(20) == 0


@pytest.fixture
def editing_a_hook(model, home):
    hook = """\
trigger: {type: agent_failed}
action: {type: notify, notifyChannels: ["chat:current"], message: as-written}
"""
    (home / "hooks" / "alert.yaml").write_text(hook)

    @contextmanager
    def start(editor, message=""):
        with Terminal([*OCTITUI, "-m", MODEL], {"VISUAL": editor}) as terminal:
            terminal.wait_for("for commands", 30)
            if message:
                terminal.send(f"{message}\r")
                terminal.wait_for("word word")
            terminal.send("/hook-edit alert\r")
            terminal.wait_for("On a sample event")
            terminal.send("\x05")
            yield terminal

    return start


def test_the_app_comes_back_from_an_editor_while_an_answer_streams(model, editing_a_hook):
    model.rules.append({"text": "word " * 5000, "rate": 100})
    editor = """sh -c 'sleep 4; sed -i s/as-written/edited-outside/ "$0"'"""
    with editing_a_hook(editor, "do the work") as terminal:
        terminal.wait_for("edited-outside", 20)
        assert not terminal.cooked()


@pytest.mark.parametrize("editor", ["no-such-editor", "'unclosed"])
def test_an_editor_that_cannot_start_leaves_the_app_working(editing_a_hook, editor):
    with editing_a_hook(editor) as terminal:
        terminal.wait_for("Set EDITOR to your editor")
        assert not terminal.cooked()
