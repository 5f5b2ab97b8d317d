"""A value reaches a command through the environment, so the shell never reads it as code."""

import re
from functools import lru_cache
from pathlib import PurePath
from typing import TYPE_CHECKING

from octitui.hooks.templates import PLACEHOLDER

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

_NAME = re.compile(rb"HOOK_VALUE_\d+_")
_INTERPRETER = re.compile(r"(ba|da|z|k|fi)?sh|su|python[\d.]*|node|perl|ruby|php|osascript")
# Bash evaluates what it finds in these, even inside a variable.
_EVALUATED = {"command_name", "arithmetic_expansion", "subscript", "c_style_for_statement"}
_UNSAFE = (
    "Here the value would be run as code. Pass it as an argument instead, as in: "
    "python check.py {{tool.args.path}}"
)


def _parser() -> "Parser":
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))


@lru_cache(256)
def with_variables(template: str) -> tuple[str, dict[str, str]]:
    """The command, and each of its variables with the path of its value. Raises ValueError."""
    paths = dict.fromkeys(PLACEHOLDER.findall(template))
    names = {path: f"HOOK_VALUE_{number}_" for number, path in enumerate(paths, 1)}
    source = PLACEHOLDER.sub(lambda match: names[match[1]], template).encode()
    root = _parser().parse(source).root_node
    if names and root.has_error:
        raise ValueError("This is not a whole shell command. Close its quotes and brackets.")

    def expansion(match: re.Match[bytes]) -> bytes:
        node = root.descendant_for_byte_range(*match.span())
        if not node or source[: match.start()].endswith((b"$", b"\\")):
            raise ValueError("Remove the $ or \\ before {{.")
        return _form(node).encode() % match[0]

    return _NAME.sub(expansion, source).decode(), {name: path for path, name in names.items()}


def _form(node: "Node") -> str:
    """How to write a variable there, so that it is one piece of text."""
    lineage = [node]
    while (parent := lineage[-1].parent) and parent.type != "command_substitution":
        lineage.append(parent)
    if any(map(_is_evaluated, lineage)) or node.type == "ansi_c_string":
        raise ValueError(_UNSAFE)
    types = [each.type for each in lineage]
    if "heredoc_body" in types:
        redirect = lineage[types.index("heredoc_body") + 1]
        if re.match(r"<<-?\s*['\"\\]", _text(redirect)):
            raise ValueError("Values are not filled in a quoted here-document. Write <<EOF.")
        return "${%s}"
    return "'\"$%s\"'" if node.type == "raw_string" else '$%s""' if "string" in types else '"$%s"'


def _is_evaluated(node: "Node") -> bool:
    is_comparison = node.type == "test_command" and re.search(r" -(eq|ne|[lg][te]|v) ", _text(node))
    if node.type in _EVALUATED or is_comparison or _text(node).startswith("(("):
        return True
    if not (node.parent and node.parent.type == "command"):
        return False
    words = [_text(each) for each in node.parent.children if each.end_byte <= node.start_byte]
    programs = [PurePath(word).name for word in words]
    is_script = words and re.fullmatch(r"-[a-z]*[ce]", words[-1])
    return bool(
        programs[:1] in (["eval"], ["let"], ["ssh"], ["trap"])
        or (is_script and any(map(_INTERPRETER.fullmatch, programs)))
    )


def _text(node: "Node") -> str:
    return (node.text or b"").decode()
