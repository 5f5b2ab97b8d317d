"""The YAML at the top of a SKILL.md, read as people really write it, and edited in place."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from octitui.config.yaml_reader import MAX_DEPTH, MAX_VALUES, compose
from octitui.errors import FileError

JUNK_LINES = 20
_FILE = Path("SKILL.md")  # for errors that are caught here
# Front matter that belongs to the instructions.
LISTS = {
    "principles": "Principles",
    "bestpractices": "Best practices",
    "antipatterns": "Anti-patterns",
}
_FENCE = re.compile(r"---+[ \t]*")
_KEY = re.compile(r"""["']?([A-Za-z_][\w.-]*)["']?[ \t]*:(.*)""")


class Fault(NamedTuple):
    line: int
    message: str


class Field(NamedTuple):
    value: Any  # text, or lists and dicts of text
    start: int  # lines from 0, without the end
    end: int


class Document(NamedTuple):
    fields: dict[str, Field]  # by `loose` key
    header: range | None  # the lines between the fences
    body: str
    faults: list[Fault]

    @property
    def whole_body(self) -> str:
        sections = [self.body]
        for key, heading in LISTS.items():
            if (field := self.fields.get(key)) and isinstance(field.value, list):
                sections.append("\n- ".join([f"## {heading}\n", *map(str, field.value)]))
        return "\n\n".join(sections).strip()

    def line_of(self, key: str) -> int:
        return self.fields[key].start + 1 if key in self.fields else 1


def loose(key: str) -> str:
    return key.lower().replace("-", "").replace("_", "")


def read_document(text: str) -> Document:
    lines, faults = text.split("\n"), list[Fault]()
    header = _find_header(lines, faults)
    if header is None:
        return Document({}, None, text.strip(), faults)
    try:
        fields = _read_fields(lines, header, faults)
    except FileError:
        fields = _read_each_key(lines, header, faults)
    is_closed = header.stop < len(lines) and _FENCE.fullmatch(lines[header.stop])
    body = "\n".join(lines[header.stop + bool(is_closed) :]).strip()
    return Document(fields, header, body, faults)


def _find_header(lines: list[str], faults: list[Fault]) -> range | None:
    first = next((number for number, line in enumerate(lines) if line.strip()), 0)
    fences = [n for n, line in enumerate(lines) if line[:3] == "---" and _FENCE.fullmatch(line)]
    start = next(
        (
            number
            for number in fences
            if number == first or (number < JUNK_LINES and _names_a_skill(lines[number + 1 :]))
        ),
        None,
    )
    if start is None:
        fix = "Start the file with name and description between two lines of ---."
        faults.append(Fault(1, f"There is no front matter. {fix}"))
        return None
    if start:
        faults.append(Fault(1, f"The front matter starts on line {start + 1}. Move it to line 1."))
    end = next((number for number in fences if number > start), None)
    if end is None:
        faults.append(Fault(start + 1, "The front matter never ends. Close it with a line of ---."))
        # The instructions begin at the first line that cannot be YAML.
        prose = (n for n in range(start + 2, len(lines)) if _starts_prose(lines[n - 1], lines[n]))
        end = next(prose, len(lines))
    return range(start + 1, end)


def _names_a_skill(lines: list[str]) -> bool:
    return next(filter(str.strip, lines), "").lower().startswith(("name:", "description:"))


def _starts_prose(before: str, line: str) -> bool:
    return not before.strip() and line[:1] not in ("", " ", "\t") and not _KEY.match(line)


def _read_fields(lines: list[str], span: range, faults: list[Fault]) -> dict[str, Field]:
    root = compose(_FILE, "\n".join(lines[span.start : span.stop]))
    if root is None:
        return {}
    if not isinstance(root, yaml.MappingNode):
        raise FileError(_FILE, 1, "Expected keys.")
    fields, budget, found = dict[str, Field](), [MAX_VALUES], []
    starts = [min(span.start + key.start_mark.line, span.stop - 1) for key, _ in root.value]
    for (key, node), start, end in zip(root.value, starts, [*starts[1:], span.stop], strict=False):
        name = loose(str(_plain(key, budget, 0)))
        if name in fields:
            first = fields[name].start + 1
            found.append(Fault(start + 1, f'"{key.value}" is also set on line {first}. Keep one.'))
        value = _plain(node, budget, 0)
        if name == "description" and isinstance(node, yaml.ScalarNode) and not node.style:
            if re.search(r"\s#\S", lines[start]):
                problem = "YAML takes the text from # on for a comment. Put the value in quotes."
                found.append(Fault(start + 1, problem))
                value = _as_text(lines[start:end])
        elif name == "description" and isinstance(node, yaml.CollectionNode):
            found.append(Fault(start + 1, "The description is not text. Put it in quotes."))
            value = _as_text(lines[start:end])
        fields[name] = Field(value, start, _without_comments(lines, start, end))
    faults += found
    return fields


def _plain(node: yaml.Node, budget: list[int], depth: int) -> Any:
    budget[0] -= 1
    if budget[0] < 0 or depth > MAX_DEPTH:
        raise FileError(_FILE, 1, "The aliases expand too far.")
    if isinstance(node, yaml.MappingNode):
        pairs = ([_plain(each, budget, depth + 1) for each in pair] for pair in node.value)
        return {str(key): value for key, value in pairs}
    if isinstance(node, yaml.SequenceNode):
        return [_plain(each, budget, depth + 1) for each in node.value]
    return "" if node.tag.endswith(":null") else node.value


def _read_each_key(lines: list[str], header: range, faults: list[Fault]) -> dict[str, Field]:
    """So that one faulty value costs only itself."""
    keys = {number: match[1] for number in header if (match := _KEY.match(lines[number]))}
    fields: dict[str, Field] = {}
    if not keys:
        faults.append(Fault(header.start + 1, 'Write the front matter as lines of "key: value".'))
    for start, end in zip(keys, [*list(keys)[1:], header.stop], strict=False):
        try:
            fields |= _read_fields(lines, range(start, end), faults)
        except FileError:
            fix = "Put the value in quotes, and indent with spaces."
            faults.append(Fault(start + 1, f'"{keys[start]}" is not valid YAML. {fix}'))
            end = _without_comments(lines, start, end)
            fields[loose(keys[start])] = Field(_as_text(lines[start:end]), start, end)
    return fields


def _without_comments(lines: list[str], start: int, end: int) -> int:
    while end > start + 1 and (lines[end - 1].startswith("#") or not lines[end - 1].strip()):
        end -= 1
    return end


def _as_text(lines: list[str]) -> str:
    kept = [line for line in lines if not line.startswith("#")]
    text = " ".join(" ".join(kept).partition(":")[2].split())
    text = re.sub(r"^[|>][+-]? ", "", text)
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def scalar(text: str) -> str:
    """`text` as a YAML value on one line."""
    text = re.sub("-{3,}", "--", text)  # the standard's own reader ends the front matter there
    is_plain = re.fullmatch(r"[^\W\d_](?:[^\x00-\x1f:#]|:(?=\S))*(?<!\s)", text)
    if is_plain and text.isprintable() and text.lower() not in ("null", "true", "false"):
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff-\uffff]", lambda c: f"\\u{ord(c[0]):04x}", quoted)


def with_field(text: str, key: str, source: str) -> str:
    """The file with `source`, which is YAML, as the value of one key. All else stays."""
    document, lines = read_document(text), text.split("\n")
    new = f"{key}:{'' if source.startswith(chr(10)) else ' '}{source}"
    if document.header is None:
        return f"---\n{new}\n---\n\n{text}"
    if field := document.fields.get(loose(key)):
        comment = re.search(r"""(?<!\s)\s+#\s[^"']*$""", lines[field.start])
        is_kept = comment and "\n" not in new and comment[0].strip() not in str(field.value)
        lines[field.start : field.end] = [new + (comment[0] if comment and is_kept else "")]
    else:
        lines.insert(document.header.stop, new)
    return "\n".join(lines)


def with_metadata(text: str, key: str, value: str) -> str:
    """Under `metadata`, where the standard wants it, unless that is written in braces."""
    field, lines = read_document(text).fields.get("metadata"), text.split("\n")
    if not field:
        return with_field(text, "metadata", f"\n  {key}: {scalar(value)}")
    rows = range(field.start + 1, field.end)
    first = next(filter(None, (re.match(r"( +)[\w\"']", lines[n]) for n in rows)), None)
    if not first or "{" in "".join(lines[field.start : field.start + 2]).partition('"')[0]:
        return with_field(text, key, scalar(value))
    own = [n for n in rows if re.match(rf"{first[1]}[^\s-]", lines[n])]
    start = next((n for n in own if lines[n].strip().lower().startswith(f"{key}:")), field.end)
    end = next((n for n in own if n > start), field.end)
    lines[start:end] = [f"{first[1]}{key}: {scalar(value)}"]
    return "\n".join(lines)
