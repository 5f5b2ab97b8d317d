"""The files of a skill, and those that its scripts are given."""

import re
from contextlib import suppress
from hashlib import file_digest, sha256
from pathlib import Path

from octitui.agent.flow_guard import is_credential_file
from octitui.agent.permissions import may_read
from octitui.agent.tool import ToolError
from octitui.config.skill_folders import BOOKKEEPING, files_of
from octitui.config.store import Config
from octitui.skills.skill import Skill

MAX_INPUT_BYTES = 100 * 2**20


def fingerprint(folder: Path, skipped: frozenset[str] = BOOKKEEPING) -> str:
    digest = sha256()
    linked = filter(Path.is_file, folder.glob("scripts/*"))  # that folder may itself be a link
    for path in sorted({*files_of(folder, skipped), *linked}):
        with path.open("rb") as file:
            name = repr(path.relative_to(folder).as_posix()).encode()
            digest.update(name + file_digest(file, "sha256").digest())
    return digest.hexdigest()


def visible_files(skill: Skill) -> list[str]:
    """Hidden files hold keys, and a link may lead anywhere."""
    paths = (path for path in files_of(skill.folder) if not path.is_symlink())
    names = (path.relative_to(skill.folder).as_posix() for path in paths)
    return [name for name in names if "/." not in f"/{name}"]


def workspace_inputs(
    config: Config, workspace: Path, args: tuple[str, ...]
) -> tuple[tuple[str, ...], dict[str, bytes]]:
    """The arguments as the sandbox needs them, and the files that they name."""
    files: dict[str, Path] = {}
    passed = []
    for argument in args:
        option = found[0] if (found := re.match(r"--[\w-]+=", argument)) else ""
        name = argument.removeprefix(option)
        with suppress(OSError, ValueError):  # it is no file's name
            if (path := (workspace / name).resolve()).is_file() and path.is_relative_to(workspace):
                if not may_read(config, path) or is_credential_file(path):
                    raise ToolError(f"{name} may not be read, so the script cannot have it.")
                files[name := path.relative_to(workspace).as_posix()] = path
        passed.append(option + name)
    if sum(path.stat().st_size for path in files.values()) > MAX_INPUT_BYTES:
        raise ToolError("The files are over 100 MB, which is too much for the sandbox.")
    return tuple(passed), {name: path.read_bytes() for name, path in files.items()}
