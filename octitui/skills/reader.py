"""Reads a SKILL.md tolerantly: a fault is a warning with its line and fix."""

import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from octitui.config.files import decode, read_bytes
from octitui.config.skill_folders import SKILL_FILE
from octitui.errors import FileError, suggest
from octitui.skills.front_matter import Document, Fault, loose, read_document
from octitui.skills.skill import Hint, Key, Needs, Skill

MAX_NAME, MAX_DESCRIPTION, MAX_EXAMPLES = 64, 1024, 10
ADAPTERS = ("mcp", "http", "subprocess", "instructions")
_NAMESPACES = ("nanobot", "clawdis", "clawdbot", "openclaw")  # a later one wins
_SYSTEMS = {"mac": "darwin", "macos": "darwin", "osx": "darwin", "windows": "win32"}
_INSTALLERS = {
    "brew": ("formula", "brew install {}"),
    "node": ("package", "npm install -g {}"),
    "uv": ("package", "uv tool install {}"),
    "apt": ("package", "apt install {}"),
    "go": ("module", "go install {}"),
    "download": ("url", "download {}"),
}
_NEEDS = {"requires", "requiredenvvars", "envvars", "primaryenv", "install", "os", "homepage"}
_WHEN_TO_USE = re.compile(
    r"\n#+ [^\n]{0,40}?(?:when to use|trigger|activat|example (?:request|prompt|quer))[^\n]*\n"
    r"((?:(?!#).*\n?){1,40})",
    re.I,
)
_QUOTED = re.compile(r"""["“]([^\W\d][^"“”\n`{}]{10,150})["”]""")
Fields = dict[str, Any]


def skill_file(folder: Path) -> Path:
    return next(iter(sorted(folder.glob("[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"))), folder / SKILL_FILE)


def read_skill(folder: Path) -> Skill:
    """Raises FileError only for a file that is absent, empty or not text."""
    if not (file := skill_file(folder)).exists():
        raise FileError(file, 1, "A skill needs this file. Run: octitui skill new NAME")
    return parse_skill(file, decode(file, read_bytes(file)))


def broken_skill(error: FileError) -> Skill:
    name, fault = slug(error.path.parent.name) or "skill", (error.line, error.problem)
    return Skill(name, "", str(error.path), faults=(fault,), is_broken=True)


def slug(text: str) -> str:
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).lower())
    return "-".join(words)[:MAX_NAME].strip("-")


def parse_skill(file: Path, text: str) -> Skill:
    if not text.strip() or "\0" in text:
        problem = "The file is not UTF-8. Save it as UTF-8." if text.strip() else ""
        raise FileError(file, 1, problem or "The file is empty. Give it a name and a description.")
    document = read_document(text)
    fields, faults = _merged(document), document.faults
    name, aliases = _names(document, file.absolute().parent.name)
    adapter = _text(fields.get("adapter")).lower()
    if adapter and adapter not in ADAPTERS:
        problem = f'"{adapter}" is not an adapter. {suggest(adapter, ADAPTERS)}'
        faults.append(Fault(document.line_of("adapter"), problem))
    has_bearer = loose(_text(fields.get("auth"))) in ("apikey", "bearer")
    bearer = f"SKILL_{name.upper().replace('-', '_')}_API_KEY" if has_bearer else ""
    description = _description(document, name)
    return Skill(
        name,
        description,
        str(file),
        title=_text(fields.get("title")),
        aliases=aliases,
        version=_text(fields.get("version")),
        tags=_items(fields.get("tags") or fields.get("keywords")),
        triggers=_items(fields.get("triggers") or fields.get("trigger")),
        examples=_examples(fields, document.body),
        needs=_needs(fields, bearer) if bearer or _NEEDS & fields.keys() else Needs(),
        secrets=_keys(fields.get("secrets")),
        adapter=adapter if adapter in ADAPTERS else "",
        endpoint=_text(fields.get("endpoint")),
        bearer=bearer,
        enabled=_flag(fields.get("enabled"), True),
        for_users=_flag(fields.get("userinvocable"), True),
        for_models=not _flag(fields.get("disablemodelinvocation"), False),
        faults=tuple((line, message) for line, message in sorted(faults)),
    )


def _merged(document: Document) -> Fields:
    """Tools disagree on where a field goes, so all of their places are read."""
    top = {key: field.value for key, field in document.fields.items()}
    metadata = {key: _decoded(value) for key, value in _mapping(top.get("metadata")).items()}
    merged: Fields = {}
    for layer in (top, metadata, *(_mapping(metadata[n]) for n in _NAMESPACES if n in metadata)):
        if "requires" in layer:
            layer["requires"] = merged.get("requires", {}) | _mapping(layer["requires"])
        merged |= layer
    return merged


def _names(document: Document, folder: str) -> tuple[str, tuple[str, ...]]:
    given = _text(document.fields["name"].value) if "name" in document.fields else ""
    name = slug(given) or slug(folder) or "skill"
    if not given:
        problem = f"There is no name. Add: name: {name}" * (document.header is not None)
    elif given != name:
        problem = f"A name has up to 64 small letters, digits and hyphens. Write: name: {name}"
    elif name != folder:
        problem = f'The folder is named "{folder}". Give it and the skill the same name.'
    else:
        problem = ""
    if problem:
        document.faults.append(Fault(document.line_of("name"), problem))
    return name, tuple({slug(folder)} - {name, ""})


def _description(document: Document, name: str) -> str:
    field, line = document.fields.get("description"), document.line_of("description")
    if description := _text(field and field.value):
        if len(description) > MAX_DESCRIPTION:
            problem = f"The description has {len(description):,} characters. Cut it to 1,024."
            document.faults.append(Fault(line, problem))
        return description
    if document.header is not None:
        problem = "There is no description. Add one: what the skill does, and when to use it."
        document.faults.append(Fault(line, problem))
    prose = re.sub(
        r"(?ms)^```.*?(^```|\Z)|<!--.*?(-->|\Z)|^#[^\n]*|^[-=*_]{3,}$", "", document.body
    )
    paragraph = next(filter(str.strip, re.split(r"\n\s*\n", prose)), document.body)
    return _text(paragraph).lstrip(">#* ")[:MAX_DESCRIPTION] or name.replace("-", " ")


def _examples(fields: Fields, body: str) -> tuple[str, ...]:
    """Those that it lists, and the requests that it quotes under a heading like "When to use"."""
    listed = fields.get("examples")
    found = list(_items(listed.splitlines() if isinstance(listed, str) else listed))
    for section in _WHEN_TO_USE.finditer(f"\n{body}"):
        wanted = re.split(r"(?i)\b(?:do not|don't|not) (?:use|for|trigger)", section[0])[0]
        found += [each for each in _QUOTED.findall(wanted) if each.count(" ") > 1]
    return tuple(dict.fromkeys(found))[:MAX_EXAMPLES]


def _needs(fields: Fields, bearer: str) -> Needs:
    requires = _mapping(fields.get("requires"))
    keys = [
        *_keys([*filter(None, [bearer])]),
        *_keys(requires.get("env")),
        *_keys(fields.get("requiredenvvars")),
        *_keys(fields.get("envvars")),
    ]
    primary = [Key(name, required=False) for name in _words(fields.get("primaryenv"))]
    install = fields.get("install")
    hints = map(_hint, map(_mapping, install if isinstance(install, list) else [install]))
    return Needs(
        os=_systems(fields.get("os")),
        bins=_words(requires.get("bins")),
        any_bins=_words(requires.get("anybins")),
        keys=tuple({key.name: key for key in (*primary, *keys)}.values()),
        config=_words(requires.get("config")),
        always=_flag(fields.get("always"), False),
        homepage=_text(fields.get("homepage")),
        hints=tuple(hint for hint in hints if hint.how),
    )


def _hint(entry: Fields) -> Hint:
    field, command = _INSTALLERS.get(_text(entry.get("kind")), ("command", "{}"))
    target = _text(entry.get(field))
    how = command.format(target) if target else _text(entry.get("label"))
    return Hint(how, _words(entry.get("bins")), _systems(entry.get("os")))


def _keys(value: Any) -> tuple[Key, ...]:
    if isinstance(value, dict):
        value = [{"name": name, "description": about} for name, about in value.items()]
    entries = value if isinstance(value, list) else _words(value)
    named = [_mapping(entry) or {"name": entry} for entry in entries]
    return tuple(
        Key(name, _text(entry.get("description")), _flag(entry.get("required"), True))
        for entry in named
        if re.fullmatch(r"[A-Za-z_]\w*", name := _text(entry.get("name")), re.A)
    )


def _systems(value: Any) -> tuple[str, ...]:
    systems = tuple(_SYSTEMS.get(word.lower(), word.lower()) for word in _words(value))
    return () if {"any", "all"} & set(systems) else systems


def _decoded(value: Any) -> Any:
    """The standard allows only text in `metadata`, so lists and mappings go there as JSON."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(value)
    return value


def _mapping(value: Any) -> Fields:
    value = _decoded(value)
    return {loose(key): each for key, each in value.items()} if isinstance(value, dict) else {}


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(_text(each) for each in value if not isinstance(each, list))
    return "" if value is None or isinstance(value, dict) else " ".join(str(value).split())


def _items(value: Any) -> tuple[str, ...]:
    if not value:
        return ()
    items = value if isinstance(value, list) else re.split(r"[,\n]", str(value).strip("[]"))
    return tuple(filter(None, (_text(item).strip("\"'- ") for item in items)))


def _words(value: Any) -> tuple[str, ...]:
    return tuple(word for item in _items(value) for word in item.split())


def _flag(value: Any, default: bool) -> bool:
    word = _text(value).lower()
    return word in ("true", "yes", "on", "1") if word else default
