"""Finding files, and text in them."""

import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from octitui.agent.flow_guard import is_credential_file
from octitui.agent.tool import ToolContext, ToolError, tool
from octitui.tools.files import MAX_FILE_BYTES, Positive, read_text
from octitui.tools.text_changes import normalized
from octitui.tools.walk import walk

SEARCH_SECONDS = 30
SHOWN_LINE_CHARACTERS = 300
_TOO_SLOW = f"The search took over {SEARCH_SECONDS} s. Use a simpler pattern or a smaller folder."


def _listed(found: Iterator[str], limit: int, nothing: str) -> str:
    lines = list(islice(found, limit + 1))
    if len(lines) > limit:
        lines[limit] = f"[There are more than {limit}. Narrow the search, or raise limit.]"
    return "\n".join(lines) or nothing


def _existing(ctx: ToolContext, path: str) -> Path:
    target = ctx.locate(path).resolve()
    if not target.exists():
        raise ToolError(f"{path} does not exist. Start from list_dir on a folder above it.")
    return target


def _files(ctx: ToolContext, top: Path, pattern: str, deadline: float) -> Iterator[Path]:
    from pathspec import GitIgnoreSpec

    pattern = pattern.removeprefix(f"{top}/").removeprefix("./")
    spec = GitIgnoreSpec.from_lines(_expanded(pattern)) if pattern else None
    for entry in walk(top, ctx.workspace):
        if ctx.cancelled.is_set() or time.monotonic() > deadline:
            raise ToolError(_TOO_SLOW)
        if not spec or spec.match_file(entry.path[len(str(top)) :].lstrip(os.sep)):
            yield Path(entry.path)


def _expanded(pattern: str) -> list[str]:
    """`*.{js,ts}` as `*.js` and `*.ts`."""
    patterns = [pattern]
    while len(patterns) < 100 and (braces := re.search(r"\{([^{}]*,[^{}]*)}", patterns[0])):
        options = braces[1].split(",")
        patterns = [each.replace(braces[0], option, 1) for each in patterns for option in options]
    return patterns


@tool("filesystem", "read", paths=("path",), essential=True)
def list_dir(ctx: ToolContext, path: str = ".", limit: Positive = 500) -> str:
    """List the files in a folder.

    Names that end in / are folders.
    """
    folder = _existing(ctx, path)
    if not folder.is_dir():
        raise ToolError(f"{path} is a file. Use read_file.")
    with os.scandir(folder) as entries:
        names = sorted(entry.name + "/" * Path(entry).is_dir() for entry in entries)
    return _listed(iter(names), limit, "(the folder is empty)")


@tool("filesystem", "read", paths=("path",))
def glob(ctx: ToolContext, pattern: str, path: str = ".", limit: Positive = 200) -> str:
    """Find files by a pattern such as `*.py` or `src/**/test_*`. It skips what git ignores."""
    files = _files(ctx, _existing(ctx, path), pattern, time.monotonic() + SEARCH_SECONDS)
    return _listed(map(ctx.name_of, files), limit, "No files match.")


@tool("filesystem", "read", paths=("path",))
def grep(
    ctx: ToolContext,
    pattern: str,
    path: str = ".",
    glob: str = "",
    ignore_case: bool = False,
    limit: Positive = 100,
) -> str:
    """Find lines that match a regular expression, as `path:line: text`.

    `glob` narrows the files. It skips what git ignores.
    """
    # Unlike `re`, this library has a time limit, and lets other threads run while it searches.
    import regex

    from octitui.tools.literals import Literals

    try:
        wanted = regex.compile(pattern, regex.MULTILINE | (regex.IGNORECASE if ignore_case else 0))
    except regex.error as error:
        raise ToolError(f"The pattern is wrong: {error}. Escape signs with a backslash.") from error
    top, deadline = _existing(ctx, path), time.monotonic() + SEARCH_SECONDS

    def matches(file: Path) -> Iterator[str]:
        text, number, position = _searchable(ctx, file, top), 1, 0
        while position < len(text):
            seconds = max(deadline - time.monotonic(), 0.001)
            if not (match := wanted.search(text, position, concurrent=True, timeout=seconds)):
                return
            if is_credential_file(file):
                ctx.exposures["credentials"] = file.name
            number += text.count("\n", position, match.start())
            start = max(text.rfind("\n", 0, match.start()) + 1, match.start() - 100)
            end = text.find("\n", match.start()) % (len(text) + 1)
            yield f"{ctx.name_of(file)}:{number}: {text[start:end][:SHOWN_LINE_CHARACTERS]}"
            number, position = number + 1, end + 1

    literals = Literals(pattern, ignore_case, ctx.config.secrets.all_masks)

    def may_match(file: Path) -> bool:
        """Masking is slow, but a pattern that saw the unmasked text could spell a secret out."""
        with suppress(OSError):
            if literals and stat.S_ISREG((facts := file.lstat()).st_mode):
                return facts.st_size <= MAX_FILE_BYTES and not literals.rule_out(file.read_bytes())
        return True

    files = filter(may_match, _files(ctx, top, glob, deadline)) if top.is_dir() else [top]
    try:
        return _listed((line for file in files for line in matches(file)), limit, "No lines match.")
    except TimeoutError as error:
        raise ToolError(_TOO_SLOW) from error


def _searchable(ctx: ToolContext, file: Path, top: Path) -> str:
    try:
        real = file.resolve() if file.is_symlink() else file
        if real.is_relative_to(top) and ctx.may_read(file) and ctx.may_read(real):
            return ctx.config.secrets.mask(normalized(read_text(real, ctx.name_of(file))[0]))
    except (ToolError, OSError, RuntimeError):
        if file == top:
            raise
    return ""
