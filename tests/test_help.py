"""`--help`, and completion in real shells by the steps in the docs."""

import os
import re
import shutil
import subprocess
import sysconfig
from contextlib import suppress
from pathlib import Path

import click
import pytest

from benchmarks.terminal_probe import Terminal
from octitui.cli import octitui
from tests.skill_helpers import cli

PAGE = Path(__file__).parent.parent / "docs/scripting.md"
STARTS = {
    "bash": "bash --noprofile -i",
    "zsh": "zsh -d -i",
    "fish": "fish -i",
}


def commands(command=octitui, *path):
    yield path, command
    for name in command.list_commands(None) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(None, name), *path, name)


def test_every_command_and_option_says_what_it_does():
    for path, command in commands():
        result = cli(*path, "--help")
        assert result.exit_code == 0 and command.help, path
        assert all(each.help for each in command.params if isinstance(each, click.Option)), path
        assert "...\n" not in result.stdout.partition("Commands:")[2], path


@pytest.mark.parametrize("shell", STARTS)
def test_completion(shell, monkeypatch):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    (Path.home() / ".config/fish/completions").mkdir(parents=True)
    (Path.home() / ".local/share/fish/generated_completions").mkdir(
        parents=True
    )  # or it makes them
    [row] = re.findall(rf"^\| {shell}\b.*", PAGE.read_text(), re.M)
    once, *rest = re.findall("`(.+?)`", row)
    subprocess.run(once, shell=True, check=True)
    if rest:
        first = "autoload -U compinit; compinit -u\n" * (shell == "zsh")
        Path(rest[1]).expanduser().write_text(f"{first}{rest[0]}\n")
    with Terminal(STARTS[shell].split(), size=(400, 40)) as terminal:  # so that no word wraps
        for typed, completed in (
            ("octitui kno", "knowledge"),
            ("sea", "search"),
            ("--mo", "--mode"),
        ):
            terminal.send(f"{typed}\t")
            with suppress(TimeoutError):
                terminal.wait_for(completed, 20)
            assert completed in terminal.text(), terminal.raw
