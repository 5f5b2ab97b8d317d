"""Upgrades octitui from where this copy came from, and never from a package of the same name."""

import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import click

from octitui.cli.common import has_terminal, say
from octitui.display import count
from octitui.errors import OctituiError, SetupError


class Update(NamedTuple):
    about: str
    commands: list[list[str]]


@click.command()
@click.option("--check", is_flag=True, help="Only look. Exit 1 if there is an update.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
def update(check: bool, yes: bool) -> None:
    """Upgrade octitui itself. For skills, see sync."""
    import asyncio
    import json
    import shlex
    import subprocess
    from importlib.metadata import distribution

    source = json.loads(distribution("octitui").read_text("direct_url.json") or "{}")
    if not (found := asyncio.run(find_update(source))):
        return click.echo("octitui is up to date.")
    click.echo(f"There is an update: {found.about}.")
    if check:
        raise click.exceptions.Exit(1)
    say("\n".join(f"  {shlex.join(command)}" for command in found.commands))
    if not (yes or (has_terminal() and click.confirm("Run that?", True, err=True))):
        raise OctituiError("Nothing was changed. To update without a question, add --yes.")
    for command in found.commands:
        if subprocess.run(command, stdout=sys.stderr).returncode:
            raise OctituiError("The update failed, for the reason above.")
    return say("Updated. It applies from the next start.", "green")


async def find_update(source: dict[str, Any]) -> Update | None:
    """`source` is what the installer recorded in direct_url.json."""
    from octitui.processes.git import git

    url, vcs = source.get("url", ""), source.get("vcs_info", {})
    if vcs.get("vcs") == "git":
        wanted, installed = vcs.get("requested_revision") or "HEAD", vcs["commit_id"]
        if installed.startswith(wanted):
            raise SetupError(
                f"This copy is pinned to the commit {wanted}. Install another to change."
            )
        listed = await git(Path(os.sep), "ls-remote", "--", url, wanted, f"{wanted}^{{}}")
        if not (commits := re.findall(r"(?m)^\w+", listed)):
            raise OctituiError(f"The repository no longer has {wanted}. Install it anew.")
        place = f"#subdirectory={inner}" if (inner := source.get("subdirectory")) else ""
        target = f"octitui @ git+{url}{f'@{wanted}' * (wanted != 'HEAD')}{place}"
        about = f"{installed[:8]} → {commits[-1][:8]}"
        return None if installed in commits else Update(about, [_installer(target)])
    folder = Path(unquote(urlsplit(url).path))
    is_checkout = "dir_info" in source and folder.is_dir()  # noqa: ASYNC240
    if not (is_checkout and await git(folder, "rev-parse", "@{upstream}", check=False)):
        origin = (
            f"came from {url}, which follows no git branch"
            if url
            else "does not say where it came from"
        )
        raise SetupError(f"This copy {origin}. Update it in the way that you installed it.")
    await git(folder, "fetch", "--quiet")
    behind = int(await git(folder, "rev-list", "--count", "HEAD..@{upstream}"))
    editable = ["-e"] if source["dir_info"].get("editable") else []
    commands = [["git", "-C", str(folder), "pull", "--ff-only"], _installer(*editable, str(folder))]
    return Update(f"{count(behind, 'new commit')} for {folder}", commands) if behind else None


def _installer(*target: str) -> list[str]:
    from importlib.util import find_spec

    if shutil.which("uv"):
        return [
            "uv",
            "pip",
            "install",
            "--python",
            sys.executable,
            "--reinstall-package=octitui",
            *target,
        ]
    if find_spec("pip"):
        return [sys.executable, "-m", "pip", "install", "--force-reinstall", *target]
    raise SetupError("Neither uv nor pip is here to install the update. Install one of them.")
