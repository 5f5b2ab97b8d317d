"""Finds every command in a line of shell, so that rules judge what would really run."""

import re
import shlex
from collections.abc import Iterator
from functools import cache
from pathlib import PurePath
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_NESTING, MAX_WORDS = 5, 40
# Anything else, such as an assignment, a loop or a function, can change what a command means.
_HARMLESS = frozenset(
    """program list pipeline subshell compound_statement negated_command command command_name
    redirected_statement word number string string_content raw_string concatenation comment
    simple_expansion variable_name special_variable_name command_substitution file_redirect
    file_descriptor heredoc_redirect heredoc_start heredoc_body heredoc_content heredoc_end
    herestring_redirect process_substitution""".split()  # noqa: SIM905
)
_WRAPPERS = frozenset(
    """builtin busybox command doas env exec find ionice nice nohup setsid stdbuf sudo time
    timeout watch xargs""".split()  # noqa: SIM905
)
_READERS = frozenset({"cat", "echo", "grep", "head", "ls", "pwd", "stat", "tail", "wc", "which"})
_SHELLS = frozenset({"sh", "bash", "dash", "zsh", "ksh", "fish", "eval", "su", "trap"})
_SIMPLE_WORD = re.compile(r"[\w@%+=:,./-]+")
_HIDDEN_COMMAND = re.compile(r"`|\$\(|\$\[|\$\{|[<>]\(")
_HARMLESS_REDIRECT = re.compile(r"\d*[<>]&[\d-]|(\d*|&)[<>]>?\s*/dev/null")


class Script(Struct):
    commands: list[list[str]] = []  # each as its words, unquoted
    spelled: list[str] = []  # each with only the quotes that matter
    plain: bool = True  # the commands are all that it does
    understood: bool = True


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def parse(source: str) -> Script:
    from tree_sitter import Parser

    root = Parser(_bash()).parse(source.encode()).root_node
    # The parser and bash disagree on these: a break inside a word, and odd white space.
    differs = re.search(r"\S\\\n|\n\\|[\r\v\f\x00\ufeff]|(^|\s)\\[ \t]", source)
    script = Script(understood=not (root.has_error or differs))
    pending = [root]
    while pending:
        node = pending.pop()
        pending += reversed(node.named_children)
        _visit(node, script)
    script.plain &= script.understood
    return script


def _visit(node: "Node", script: Script) -> None:
    if node.type == "command":
        parts = [node.child_by_field_name("name"), *node.children_by_field_name("argument")]
        words = [(_text(part), _unquote(_text(part))) for part in parts if part]
        script.commands.append([bare for _, bare in words])
        spelled = (bare if _SIMPLE_WORD.fullmatch(bare) else word for word, bare in words)
        script.spelled.append(" ".join(spelled))
    elif node.type == "file_redirect":
        script.plain &= bool(_HARMLESS_REDIRECT.fullmatch(_text(node)))
        # In `git >log push`, the parser takes `push` for a second destination.
        script.understood &= len(node.children_by_field_name("destination")) <= 1
    elif node.type == "heredoc_redirect":
        script.understood &= not node.children_by_field_name("argument")
    elif node.type == "ansi_c_string":
        script.understood = False
    elif node.type not in ("raw_string", "comment") and not node.named_children:
        # It also misses substitutions in here-documents and inside ${...}.
        script.understood &= not _HIDDEN_COMMAND.search(_text(node))
    script.plain &= node.type in _HARMLESS


def _text(node: "Node") -> str:
    return (node.text or b"").decode()


def _unquote(word: str) -> str:
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word


def only_reads(source: str) -> bool:
    """Whether the line plainly changes no file. This saves work, and grants nothing."""
    script = parse(source)
    return script.plain and all(words and words[0] in _READERS for words in script.commands)


def everything_run(source: str, nesting: int = 0) -> Iterator[str]:
    """Each way to read what the line runs, for deny rules. It errs towards too many."""
    script = parse(source)
    for words in script.commands:
        for command in _unwrapped(words):
            yield from _spellings(command)
            if PurePath(command[0]).name in _SHELLS and nesting < MAX_NESTING:
                # The script is an argument, or comes on stdin from elsewhere in the line.
                yield from _guessed(source)
                for inner in (*command[1:], " ".join(command[1:])):
                    yield from everything_run(inner, nesting + 1)
    if not script.understood:
        yield from _guessed(source)


def _unwrapped(words: list[str]) -> list[list[str]]:
    is_wrapped = words and PurePath(words[0]).name in _WRAPPERS
    return [words[start:] for start in range(min(len(words), MAX_WORDS if is_wrapped else 1))]


def _spellings(words: list[str]) -> Iterator[str]:
    yield " ".join(words)
    program, arguments = PurePath(words[0]).name, words[1:]
    skippable = len(arguments) if arguments and arguments[0].startswith("-") else 0
    for start in range(min(skippable, MAX_WORDS) + 1):  # `git -C . push` is still `git push`
        yield " ".join([program, *arguments[start:]])


def _guessed(source: str) -> Iterator[str]:
    bare = re.sub(r"\\\n|\$?['\"]|\\|\d*[<>]{1,2}&?\s*[\w./-]+", "", source)
    for piece in re.split(r"[;&|\n\r(){}`]", bare):
        words = piece.split()
        for start in range(min(len(words), MAX_WORDS)):
            yield from _spellings(words[start : start + MAX_WORDS])
