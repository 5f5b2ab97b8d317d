"""The git family."""

import re
from functools import partial

from octitui.agent.flow_guard import is_credential_file
from octitui.agent.tool import ToolContext, ToolError
from octitui.agent.toolbox import Family
from octitui.tools.programs import Call, Program, absent, plain
from octitui.tools.results import Limit, Text, listing

_SETTINGS = "core.fsmonitor=false", "core.quotePath=false", "color.ui=never"
_GIT = Program(
    "git",
    "git",
    [
        "--no-pager",
        "--literal-pathspecs",
        "--no-optional-locks",
        *(w for s in _SETTINGS for w in ("-c", s)),
    ],
)
# A read needs no approval, so it starts no program that a repository's attributes name.
_PATCH = (
    "--no-ext-diff",
    "--no-textconv",
    "--no-renames",
    "--relative",
    "--no-prefix",
    "--submodule=short",
)


def _readable(ctx: ToolContext, patch: str) -> str:
    """A patch shows files' text, so the rules for reading them hold here too."""
    lead, *pieces = re.split(r"^(?=diff --(?:git|cc) )", patch, flags=re.M)
    for number, piece in enumerate(pieces):
        names = piece.partition("\n")[0].split(" ", 2)[2]
        name = (names[: len(names) // 2] if piece.startswith("diff --git") else names).strip('"')
        if not ctx.may_read(ctx.workspace / name):
            pieces[number] = f"[A rule of the user's hides the changes to {name}.]\n"
        elif is_credential_file(name):
            ctx.exposures["credentials"] = name
    return lead + "".join(pieces) or "No differences."


def _revision(revision: str) -> list[str]:
    if ":" in revision:
        raise ToolError("Give the file in `path`, not after a colon.")
    return plain(revision)


def _ref(name: str) -> list[str]:
    """In a refspec, + forces and : deletes."""
    if name.startswith("+") or ":" in name:
        raise ToolError(f'"{name}" is not the name of a remote or a branch.')
    return plain(name)


@_GIT.tool("read")
def git__status(ctx: ToolContext) -> Call:
    """Show the branch and the changed files."""
    return Call(["status", "--short", "--branch"])


@_GIT.tool("read", paths=("path",))
def git__diff(ctx: ToolContext, revision: str = "", path: str = ".", staged: bool = False) -> Call:
    """Show unstaged changes, staged ones, or those of a revision or a range like main...HEAD."""
    arguments = ["diff", *_PATCH, *["--cached"] * staged, *_revision(revision), "--", path]
    return Call(arguments, shape=partial(_readable, ctx))


@_GIT.tool("read")
def git__log(ctx: ToolContext, revision: str = "", path: str = "", limit: Limit = 20) -> Call:
    """List commits, newest first."""
    form = "--no-show-signature", "--date=short", "--format=%h %ad %an: %s"
    return Call(
        ["log", f"-n{limit + 1}", *form, *_revision(revision), "--", *filter(None, [path])],
        shape=lambda output: listing(output.splitlines(), limit, "No commits."),
    )


@_GIT.tool("read", paths=("path",))
def git__show(ctx: ToolContext, revision: Text = "HEAD", path: str = ".") -> Call:
    """Show a commit's message and changes."""
    commit = f"{_revision(revision)[0]}^{{commit}}"
    arguments = [
        "show",
        "--no-show-signature",
        "--sparse",
        "--full-history",
        *_PATCH,
        commit,
        "--",
        path,
    ]
    return Call(arguments, shape=partial(_readable, ctx))


@_GIT.tool("read")
def git__branches(ctx: ToolContext) -> Call:
    """List branches, newest first."""
    return Call(["branch", "--all", "-vv", "--sort=-committerdate"])


@_GIT.tool("run")
def git__add(ctx: ToolContext, paths: list[str]) -> Call:
    """Stage files."""
    return Call(["add", "--verbose", "--", *paths])


@_GIT.tool("run")
def git__commit(ctx: ToolContext, message: Text) -> Call:
    """Commit what is staged."""
    return Call(["commit", "-F", "-"], message, timeout=600)  # its hooks may run tests


@_GIT.tool("run")
def git__create_branch(ctx: ToolContext, name: Text, start: str = "") -> Call:
    """Create a branch, and switch to it."""
    return Call(["switch", "--create", *plain(name, start)])


@_GIT.tool("run")
def git__switch(ctx: ToolContext, name: Text) -> Call:
    """Switch to a branch."""
    return Call(["switch", *plain(name)])


@_GIT.tool("send")
def git__pull(ctx: ToolContext, remote: str = "", branch: str = "") -> Call:
    """Pull, if that is a fast-forward."""
    source = [*_ref(remote or ("origin" if branch else "")), *_ref(branch)]
    return Call(["pull", "--ff-only", *source], timeout=300)


@_GIT.tool("send")
def git__push(ctx: ToolContext, remote: Text = "origin", branch: Text = "HEAD") -> Call:
    """Push a branch. It never forces."""
    return Call(["push", "--set-upstream", *_ref(remote), *_ref(branch)], timeout=300)


_READS = git__status, git__diff, git__log, git__show, git__branches
_CHANGES = git__add, git__commit, git__create_branch, git__switch, git__pull, git__push
FAMILY = Family("git", (*_READS, *_CHANGES), partial(absent, "git", "Install git."))
