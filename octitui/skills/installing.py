"""Installs skills from folders, archives and git repositories, and knows where each came from."""

import asyncio
import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urldefrag

import msgspec

from octitui.config.files import read_text
from octitui.config.skill_folders import LITTER, files_of, find_skill_files
from octitui.display import one_line
from octitui.errors import FileError, OctituiError, SetupError
from octitui.processes.git import git
from octitui.skills.adapters import adapter_of
from octitui.skills.contents import fingerprint
from octitui.skills.library import Entry
from octitui.skills.reader import read_skill
from octitui.skills.readiness import Readiness
from octitui.skills.service import Skills
from octitui.skills.skill import Skill
from octitui.skills.staging import back_up, folder_members, put_in_place, unpack, write_members

ORIGIN_FILE = ".clawhub/origin.json"
CLONE_SECONDS, SHOWN_SCRIPTS = 300, 30
_CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".ps1")
_GIT_URL = re.compile(r"(https?|ssh|git|file)://|[\w.-]+@[\w.-]+:")
_GITHUB_FOLDER = re.compile(r"(https://github\.com/[^/]+/[^/]+)/(?:tree|blob)/([^/]+)/?(.*)")

_THE_USERS = LITTER | {".env", "triggers.json"}  # a change to these is no edit of the skill


class Origin(msgspec.Struct, frozen=True, rename="camel"):
    version: int = 1
    registry: str = ""
    slug: str = ""
    installed_version: str = ""
    installed_at: int = 0
    owner_handle: str = ""
    fingerprint: str = ""  # of the files as they were installed


class Candidate(NamedTuple):
    """A skill that is unpacked and checked, and not yet installed."""

    skill: Skill
    origin: Origin | None = None
    is_suspicious: bool = False


def is_newer(version: str, than: str) -> bool:
    def order(text: str) -> tuple[list[int], bool, list[int]]:
        release, dash, early = text.partition("+")[0].partition("-")
        numbers, tail = ([*map(int, re.findall(r"\d{1,18}", part))] for part in (release, early))
        return (numbers + [0] * 4)[:4], not dash, tail

    return order(version) > order(than)


def origin_of(folder: Path) -> Origin | None:
    with suppress(FileError, ValueError):
        return msgspec.json.decode(read_text(folder / ORIGIN_FILE), type=Origin)
    return None


def is_edited(folder: Path, origin: Origin) -> bool:
    if origin.fingerprint:
        return _content(folder) != origin.fingerprint
    installed_at = (folder / ORIGIN_FILE).stat().st_mtime  # by another tool
    return any(path.stat().st_mtime > installed_at + 2 for path in files_of(folder, _THE_USERS))


def _content(folder: Path) -> str:
    return fingerprint(folder, _THE_USERS)


def candidates_in(
    found: Path, scratch: Path, name: str = "", origin: Origin | None = None
) -> list[Candidate]:
    """Each skill below `found`, copied to a folder that has its name, or else `name`."""
    candidates: dict[str, Candidate] = {}
    for file, _ in find_skill_files(found):
        source = Path(file).parent
        try:
            skill = read_skill(source)
        except FileError as error:
            raise OctituiError(f"{Path(file).relative_to(found)}: {error.problem}") from error
        if (own := name or skill.name) not in candidates:
            members = (each for each in folder_members(source) if each.name != ".env")
            write_members(members, scratch / "ready" / own)
            candidates[own] = Candidate(read_skill(scratch / "ready" / own), origin)
    if not candidates:
        raise OctituiError("It has no SKILL.md.")
    return list(candidates.values())


def is_slug(source: str, workspace: Path) -> bool:
    """A folder of the same name counts only if it is a skill."""
    is_named = re.fullmatch(r"(@[\w.-]+/)?\w[\w.-]*", source) and not (workspace / source).is_file()
    return bool(is_named) and not any((workspace / source).glob("[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"))


async def fetch(source: str, workspace: Path, scratch: Path, version: str = "") -> list[Candidate]:
    """From a git URL, a folder or an archive."""
    if _GIT_URL.match(source):
        source = str(await _clone(source, scratch, version))
    return await asyncio.to_thread(_from_disk, source, workspace, scratch)


def _from_disk(source: str, workspace: Path, scratch: Path) -> list[Candidate]:
    if (found := workspace / Path(source).expanduser()).name.lower() == "skill.md":
        found = found.parent
    elif found.is_file():
        unpack(found.read_bytes(), found := scratch / "found" / found.stem)
    if not found.is_dir():
        raise SetupError("There is no such folder. Give a ClawHub name, a git URL, or a path.")
    return candidates_in(found.resolve(), scratch)


async def _clone(source: str, scratch: Path, version: str) -> Path:
    url, path = urldefrag(source)
    if page := _GITHUB_FOLDER.fullmatch(url):
        url, version, path = page[1], version or page[2], page[3].removesuffix("SKILL.md")
    if not shutil.which("git"):
        raise SetupError("git is not installed. Install it, or download the folder and add that.")
    target = (
        scratch / "found" / (re.findall(r"\w[\w-]*", url.removesuffix(".git")) or ["skill"])[-1]
    )
    options = "--quiet", "--depth=1", *([f"--branch={version}"] if version else [])
    silent = {"GIT_SSH_COMMAND": "ssh -o BatchMode=yes", **os.environ}
    try:
        async with asyncio.timeout(CLONE_SECONDS):
            await git(scratch, "clone", *options, "--", url, str(target), environment=silent)
    except TimeoutError as error:
        raise OctituiError(
            "git took over 5 minutes. Clone it yourself, and add the folder."
        ) from error
    if not (target / path).resolve().is_relative_to(target):
        raise OctituiError(f"{path} is outside the repository.")
    return Path(target, path)


def describe(skills: Skills, candidate: Candidate) -> str:
    """What the user should know before installing it. It reads the disk."""
    skill, needs, origin = candidate.skill, candidate.skill.needs, candidate.origin
    files = [path.relative_to(skill.folder) for path in files_of(skill.folder, frozenset())]
    scripts = [str(path) for path in files if path.parts[0] == "scripts" or path.suffix in _CODE]
    more = f" and {len(scripts) - SHOWN_SCRIPTS:,} more" * (len(scripts) > SHOWN_SCRIPTS)
    try:
        adapter = adapter_of(skill)
        runs = (
            f"{adapter.kind}: {adapter}" if str(adapter) else "instructions that an agent follows"
        )
    except FileError as error:
        runs = error.problem
    setup = Readiness(skills.config).setup(skill)
    facts = {
        "Runs as": runs,
        "Scripts": ", ".join(scripts[:SHOWN_SCRIPTS]) + more or "none",
        "Keys": ", ".join(key.name for key in (*needs.keys, *skill.secrets)) or "none",
        "Programs": ", ".join([*needs.bins, *filter(None, [" or ".join(needs.any_bins)])]),
        "Systems": ", ".join(needs.os),
        "Not ready": setup.brief if setup else "",
        "Warning": "ClawHub has flagged this skill as suspicious." * candidate.is_suspicious,
    }
    version = origin.installed_version if origin else skill.version
    lines = [f"{skill.name} {version}".strip(), f"  {one_line(skill.description, 300)}"]
    return "\n".join(lines + [f"  {name:10}{one_line(v, 2000)}" for name, v in facts.items() if v])


def target_of(skills: Skills, name: str, force: bool) -> Path:
    """Where a skill of this name goes. It reads the disk."""
    entry = skills.library.read().get(name)
    is_ours = entry and entry.root.source == "home" and entry.skill.folder != entry.root.folder
    target = entry.skill.folder if entry and is_ours else skills.config.paths.home / "skills" / name
    if target.exists() and not force:
        raise OctituiError(f"{name} is installed already, in {target}. To replace it, add --force.")
    return target


def install(
    skills: Skills, candidate: Candidate, force: bool = False, target: Path | None = None
) -> Path:
    folder = candidate.skill.folder
    target = target or target_of(skills, folder.name, force)
    if origin := candidate.origin:
        now = round(time.time() * 1000)
        origin = msgspec.structs.replace(origin, installed_at=now, fingerprint=_content(folder))
        (folder / ORIGIN_FILE).parent.mkdir()
        (folder / ORIGIN_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(origin)))
    try:
        return put_in_place(skills.config.paths, folder, target)
    finally:
        skills.library.expire()


def check_removable(entry: Entry) -> None:
    skill, root, *_ = entry
    if root.source not in ("home", "project") or skill.folder == root.folder:
        fix = f"To stop using it, run: octitui skill off {skill.name}"
        raise OctituiError(f"{skill.name} is in {skill.folder}, which is not ours to delete. {fix}")


def remove(skills: Skills, entry: Entry) -> Path:
    """Returns where its last copy is kept."""
    check_removable(entry)
    try:
        return back_up(skills.config.paths, entry.skill.folder)
    finally:
        skills.library.expire()
