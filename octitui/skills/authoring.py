"""Makes, copies and packs skills. What is written here follows the Agent Skills standard."""

import io
import re
import shutil
import zipfile
from pathlib import Path
from typing import Any

import msgspec

from octitui.config.files import read_text, write_atomically
from octitui.config.paths import Paths
from octitui.config.skill_folders import LITTER, SKILL_FILE
from octitui.display import as_json
from octitui.errors import SetupError, suggest
from octitui.skills.cases import CASES_FILE, REQUESTS_FILE
from octitui.skills.contents import visible_files
from octitui.skills.front_matter import Document, read_document, scalar, with_field
from octitui.skills.reader import MAX_DESCRIPTION, parse_skill, read_skill, slug
from octitui.skills.skill import Skill
from octitui.skills.staging import put_in_place, staging
from octitui.skills.templates import TEMPLATES

STANDARD_KEYS = ("name", "description", "license", "compatibility", "allowed-tools", "metadata")
MAX_COMPATIBILITY = 500


def free_folder(paths: Paths, name: str) -> Path:
    if not (legal := slug(name)):
        raise SetupError("Give the skill a name of letters and digits, such as release-notes.")
    if (folder := paths.home / "skills" / legal).exists():
        raise SetupError(f"{folder} exists, and is untouched. Give another name.")
    return folder


def from_template(
    paths: Paths, name: str, description: str = "", kind: str = "instructions"
) -> Path:
    if not (template := TEMPLATES.get(kind.strip().lower())):
        raise SetupError(f'There is no template "{kind}". {suggest(kind, TEMPLATES)}')
    name = free_folder(paths, name).name
    title = name.replace("-", " ").capitalize()
    description = description.strip() or f"{title}. Say here what it does, and when to use it."
    header = f"name: {name}\ndescription: {scalar(' '.join(description.split()))}\n"
    text = f"---\n{header}{template.metadata}---\n\n# {title}\n\n{template.body}\n"
    return from_text(paths, text, name, files=template.files)


def from_text(
    paths: Paths,
    text: str,
    name: str = "",
    description: str = "",
    files: dict[str, str] | None = None,
) -> Path:
    """Any Markdown will do: what it lacks is made from its heading and first paragraph."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").strip()
    fenced = re.fullmatch(r"(`{3,})\w*\n(.*)\n\1", text, re.S)
    if not (text := fenced[2] if fenced else text):
        raise SetupError("There is no text. Paste the skill's Markdown.")
    document, heading = read_document(text), re.search(r"(?m)^#+ (.+)", text)
    own = document.fields["name"].value if "name" in document.fields else heading and heading[1]
    folder = free_folder(paths, name or str(own or ""))
    if description.strip():
        text = with_field(text, "description", scalar(" ".join(description.split())))
    written = {
        SKILL_FILE: standard_text(f"{text}\n", folder.name)[0],
        CASES_FILE: as_json({"skill_name": folder.name, "evals": []}) + "\n",
        REQUESTS_FILE: "[]\n",
    }
    with staging(paths) as scratch:
        for path, content in (written | (files or {})).items():
            (file := scratch / folder.name / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(content, encoding="utf-8")
        return put_in_place(paths, scratch / folder.name)


def copy_to_home(paths: Paths, skill: Skill) -> Path:
    """The copy has the same name, and so stands in for a skill that is read-only."""
    folder = free_folder(paths, skill.name)
    with staging(paths) as scratch:
        return put_in_place(paths, copy_folder(skill.folder, scratch / folder.name))


def copy_folder(source: Path, target: Path) -> Path:
    ignore = shutil.ignore_patterns(*LITTER)
    return Path(shutil.copytree(source, target, True, ignore, shutil.copy))


def standard_text(text: str, name: str) -> tuple[str, list[str]]:
    """The file as the standard allows it, and the keys that had to move under `metadata`."""
    document, skill = read_document(text), parse_skill(Path(name, SKILL_FILE), text)
    lines = text.split("\n")
    fields = {
        lines[field.start].partition(":")[0].strip("\"' "): field.value
        for field in document.fields.values()
    }
    if not skill.faults and _is_standard(document, lines, fields):
        return text, []
    known = {key.lower().replace("_", "-"): value for key, value in fields.items()}
    given = known.get("metadata") or {}
    moved = {k: v for k, v in fields.items() if k.lower().replace("_", "-") not in STANDARD_KEYS}
    metadata = moved | (given if isinstance(given, dict) else _json_mapping(given))
    tools = known.get("allowed-tools", "")
    header = {
        "name": name,
        "description": skill.description[:MAX_DESCRIPTION],
        "license": _as_string(known.get("license", "")),
        "compatibility": _as_string(known.get("compatibility", ""))[:MAX_COMPATIBILITY],
        "allowed-tools": " ".join(map(str, tools)) if isinstance(tools, list) else str(tools),
    }
    rows = [f"{key}: {scalar(value)}" for key, value in header.items() if value]
    rows += [
        line
        for n in document.header or ()
        if (line := lines[n]).startswith("#") and "---" not in line
    ]
    rows += ["metadata:"] * bool(metadata)
    rows += [f"  {scalar(key)}: {scalar(_as_string(value))}" for key, value in metadata.items()]
    return "\n".join(["---", *rows, "---", "", document.whole_body, ""]), list(moved)


def _is_standard(document: Document, lines: list[str], fields: dict[str, Any]) -> bool:
    """The standard's reader also refuses anchors, tags and anything in braces or brackets."""
    header, metadata = (
        "\n".join(lines[n] for n in document.header or ()),
        fields.get("metadata", {}),
    )
    if not isinstance(metadata, dict) or re.search(r"---|(?m:^[^:\n]*: +[\[{&*!])", header):
        return False
    values = [*(value for key, value in fields.items() if key != "metadata"), *metadata.values()]
    is_short = len(fields.get("compatibility", "")) <= MAX_COMPATIBILITY
    return is_short and {*fields} <= {*STANDARD_KEYS} and all(isinstance(v, str) for v in values)


def _as_string(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _json_mapping(value: object) -> dict[str, Any]:
    try:
        return msgspec.json.decode(_as_string(value), type=dict[str, Any])
    except (ValueError, RecursionError):
        return {"notes": value}


def pack(folder: Path, target: Path) -> list[str]:
    """Write a ZIP without keys, history or tests. Returns the keys that moved under `metadata`."""
    skill, data = read_skill(folder), io.BytesIO()
    text, moved = standard_text(read_text(skill.file), skill.name)
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr(f"{skill.name}/{SKILL_FILE}", text)
        for name in visible_files(skill):
            is_left_out = name.startswith("evals/") or name in (skill.file.name, "_meta.json")
            if not is_left_out and (folder / name).resolve() != target.resolve():
                archive.write(folder / name, f"{skill.name}/{name}")
    try:
        write_atomically(target, data.getvalue())
    except OSError as error:
        raise SetupError(f"Cannot write {target}: {error.strerror}.") from error
    return moved
