"""A skill is put together aside and then swapped in, so a failure leaves the old one as it was."""

import io
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from octitui.config.paths import Paths
from octitui.config.skill_folders import BOOKKEEPING, files_of
from octitui.errors import OctituiError

MAX_BYTES, MAX_FILES = 50 * 10**6, 5000
KEPT = (".evolution", ".env", "evals/triggers.json")  # the user's, whatever the version
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, RuntimeError, ValueError)


class Member(NamedTuple):
    name: str
    size: int
    read: Callable[[], bytes]
    is_link: bool = False


@contextmanager
def staging(paths: Paths) -> Iterator[Path]:
    """In home, so that moving from here is a rename."""
    (paths.home / "cache").mkdir(exist_ok=True)
    with TemporaryDirectory(prefix="skill-", dir=paths.home / "cache") as scratch:
        yield Path(scratch)


def write_members(members: Iterable[Member], target: Path) -> None:
    total = 0
    target.mkdir(parents=True)
    for number, member in enumerate(members):
        name, parts = member.name, PurePosixPath(member.name).parts
        is_absolute = name.startswith("/") or name[1:2] == ":"
        if is_absolute or ".." in parts or "\\" in name or not (parts and name.isprintable()):
            raise OctituiError(f'It holds "{name}", a path that could lead out of its folder.')
        if not BOOKKEEPING.isdisjoint(parts) or "__MACOSX" in parts:
            continue
        if member.is_link:
            raise OctituiError(f'It holds "{name}", which is a link.')
        if (total := total + member.size) > MAX_BYTES or number >= MAX_FILES:
            raise OctituiError(f"It is over the limit of 50 MB and {MAX_FILES:,} files.")
        data, file = member.read(), target / name
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)
        except OSError as error:
            raise OctituiError(f'"{name}" cannot be written: {error.strerror}.') from error
        if data.startswith(b"#!"):  # an archive keeps no execute bits
            file.chmod(0o755)


def folder_members(folder: Path) -> Iterator[Member]:
    for path in files_of(folder):
        name = path.relative_to(folder).as_posix()
        yield Member(name, path.stat().st_size, path.read_bytes, path.is_symlink())


def unpack(data: bytes, target: Path, within: str | None = None) -> None:
    """`within` is a path in a repository's archive, which has one folder at its top."""
    try:
        members = _tar_members(data) if data.startswith(b"\x1f\x8b") else _zip_members(data)
        write_members(members if within is None else _below(members, within), target)
    except _DAMAGE as error:
        raise OctituiError("Its archive is damaged or was cut off. Try again.") from error


def _below(members: Iterable[Member], within: str) -> Iterator[Member]:
    prefix = "".join(f"{part}/" for part in PurePosixPath(within.strip("/")).parts)
    for member in members:
        if (name := member.name.partition("/")[2]).startswith(prefix):
            yield member._replace(name=name.removeprefix(prefix))


def _zip_members(data: bytes) -> Iterator[Member]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for each in archive.infolist():
            if not each.is_dir():
                is_link = stat.S_ISLNK(each.external_attr >> 16)
                yield Member(each.filename, each.file_size, partial(_unzip, archive, each), is_link)


def _unzip(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member) as file:
        return file.read(member.file_size + 1)  # however much more it would unpack to


def _tar_members(data: bytes) -> Iterator[Member]:
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        for each in archive:
            if not each.isdir():
                file = archive.extractfile(each) if each.isfile() else None
                yield Member(each.name, each.size, file.read if file else bytes, not file)


def put_in_place(paths: Paths, new: Path, target: Path | None = None) -> Path:
    """What it replaces goes to the backups folder."""
    target = target or paths.home / "skills" / new.name
    if not (target.exists() or target.is_symlink()):
        return new.rename(target)
    for name in (name for name in KEPT if (target / name).exists()):
        (new / name).parent.mkdir(exist_ok=True)
        (shutil.copytree if (target / name).is_dir() else shutil.copy)(target / name, new / name)
    # Between the two renames the old one is still among the skills, in case of a crash.
    aside = target.with_name(".replaced") / target.name
    delete(aside)
    aside.parent.mkdir(exist_ok=True)
    target.rename(aside)
    try:
        new.rename(target)
    except BaseException:
        aside.rename(target)
        raise
    else:
        back_up(paths, aside)
    finally:
        with suppress(OSError):
            aside.parent.rmdir()
    return target


def back_up(paths: Paths, folder: Path) -> Path:
    """Move a skill to where the last replaced or removed one of its name is kept."""
    delete(backup := paths.home / "backups" / "skills" / folder.name)
    backup.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.move(folder, backup))


def delete(folder: Path) -> None:
    if folder.is_symlink():
        folder.unlink()
    elif folder.exists():
        shutil.rmtree(folder)
