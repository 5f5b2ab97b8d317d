"""Brings skills up to date from ClawHub or from another octitui. It never deletes one."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from octitui.config.files import read_text
from octitui.config.skill_folders import SKILL_FILE
from octitui.errors import FileError, OctituiError
from octitui.skills.contents import visible_files
from octitui.skills.hub import Hub, Release
from octitui.skills.installing import (
    Candidate,
    Origin,
    fetch,
    install,
    is_edited,
    is_newer,
    is_slug,
    origin_of,
)
from octitui.skills.reader import read_skill, slug
from octitui.skills.service import Skills
from octitui.skills.staging import MAX_BYTES, Member, folder_members, staging, write_members
from octitui.tools.service_calls import Service

CLOUD_KEY = "OCTITUI_CLOUD_KEY"
AT_ONCE = 4
_EXPORTED = ("skill.md", "scripts/", ".")
_EDITED = "it has local edits, which only --force replaces"


class Exported(msgspec.Struct, rename="camel"):
    name: str
    skill_md: str
    version: str | None = None
    scripts: dict[str, str] = {}


@dataclass
class Report:
    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)  # by skill

    def note(self, outcome: list[str], name: str, note: str = "") -> None:
        outcome.append(name)
        self.notes[name] = note

    @contextmanager
    def catching(self, name: str) -> Iterator[None]:
        """One skill's failure does not stop the others."""
        try:
            yield
        except (OctituiError, OSError, ValueError) as error:
            self.errors.append(f"{name}: {error}")


async def find_candidates(
    skills: Skills, source: str, scratch: Path, version: str = ""
) -> list[Candidate]:
    """`source` is a name on ClawHub, a git URL, a folder or an archive."""
    hub, workspace = Hub(skills), skills.config.paths.workspace
    try:
        if await asyncio.to_thread(is_slug, source, workspace):
            return [await hub.download(await hub.release(source, version), scratch)]
        return await fetch(source, workspace, scratch, version)
    except OctituiError as error:
        failure = OctituiError(skills.config.secrets.mask(f"Cannot add {source}. {error}"))
        failure.exit_code = error.exit_code
        raise failure from error


@dataclass
class Sync:
    skills: Skills
    force: bool = False
    dry_run: bool = False
    progress: Callable[[str], object] = str
    report: Report = field(default_factory=Report)

    async def update(self) -> Report:
        """Those that came from ClawHub."""
        hub, shelf = Hub(self.skills), await self.skills.library.shelf()
        folders = [each.skill.folder for each in shelf.entries if each.root.source == "home"]
        origins = await asyncio.to_thread(lambda: {each: origin_of(each) for each in folders})
        turns = asyncio.Semaphore(AT_ONCE)

        async def update(folder: Path, origin: Origin) -> None:
            async with turns:
                with self.report.catching(origin.slug):
                    await self._update(hub, folder, origin)

        await asyncio.gather(
            *(update(k, v) for k, v in origins.items() if v and v.registry.rstrip("/") == hub.url)
        )
        return self.report

    async def _update(self, hub: Hub, folder: Path, origin: Origin) -> None:
        report, name, owner = self.report, origin.slug, origin.owner_handle
        self.progress(f"Checking {name}")
        release = await hub.release(f"@{owner}/{name}" if owner else name)
        change = f"{origin.installed_version} → {release.version}"
        has_edits = await asyncio.to_thread(is_edited, folder, origin)
        if not (is_newer(release.version, origin.installed_version) or (self.force and has_edits)):
            report.note(report.skipped, name)
        elif has_edits and not self.force:
            report.note(report.skipped, name, f"{change}, but {_EDITED}")
        else:
            await self._take(hub, release, report.updated, change, folder)

    async def add(self, references: Iterable[str]) -> Report:
        hub = Hub(self.skills)
        for reference in references:
            self.progress(f"Adding {reference}")
            name = reference.rpartition("/")[2]
            is_there = (await self.skills.library.shelf()).get(name)
            with self.report.catching(name):
                if is_there and not self.force:
                    self.report.note(self.report.skipped, name, "it is installed already")
                else:
                    release = await hub.release(reference)
                    outcome = self.report.updated if is_there else self.report.added
                    await self._take(hub, release, outcome, release.version)
        return self.report

    async def _take(
        self, hub: Hub, release: Release, outcome: list[str], note: str, folder: Path | None = None
    ) -> None:
        if release.is_suspicious:
            note = f"it is flagged as suspicious. To judge it: octitui add {release.slug} --force"
            outcome = self.report.skipped
        elif not self.dry_run:
            with staging(self.skills.config.paths) as scratch:
                candidate = await hub.download(release, scratch)
                await asyncio.to_thread(install, self.skills, candidate, True, folder)
        self.report.note(outcome, release.slug, note)

    async def from_cloud(self, url: str) -> Report:
        url, key = url.rstrip("/"), self.skills.config.secrets.get(CLOUD_KEY)
        found = await Service(self.skills.http, "The other instance", [key]).json(
            "GET",
            f"{url}/agent/skills/export",
            headers={"Authorization": f"Bearer {key}"} if key else {},
            max_bytes=4 * MAX_BYTES,
        )
        if not (isinstance(found, dict) and isinstance(found.get("skills"), list)):
            raise OctituiError("That address gave no list of skills. Check that it is a gateway's.")
        for entry in found["skills"]:
            with self.report.catching(str(entry.get("name")) if isinstance(entry, dict) else "?"):
                await asyncio.to_thread(self._import, msgspec.convert(entry, Exported), url)
        return self.report

    def _import(self, exported: Exported, url: str) -> None:
        report, name, version = self.report, slug(exported.name), exported.version or ""
        if not name or {"/", "\\"} & set(exported.name) or ".." in exported.name:
            raise OctituiError("That is not a skill's name.")
        if (old := self.skills.library.read().get(name)) and not self.force:
            origin = origin_of(old.skill.folder)
            known = origin.installed_version if origin else old.skill.version
            if not ((known or origin) and is_newer(version, known)):
                return report.note(report.skipped, name)
            if origin and is_edited(old.skill.folder, origin):
                return report.note(report.skipped, name, _EDITED)
        files = {SKILL_FILE: exported.skill_md}
        files |= {
            k if k.startswith("/") else f"scripts/{k}": v for k, v in exported.scripts.items()
        }
        with staging(self.skills.config.paths) as scratch:
            members = (Member(k, len(v), partial(str.encode, v)) for k, v in files.items())
            # An export carries only these, so the skill's other files stay.
            own = folder_members(old.skill.folder) if old else ()
            others = (m for m in own if not (m.is_link or m.name.lower().startswith(_EXPORTED)))
            write_members([*others, *members], scratch / name)
            candidate = Candidate(
                read_skill(scratch / name), Origin(1, f"{url}/agent", name, version)
            )
            if not self.dry_run:
                install(self.skills, candidate, force=True)
        return report.note(report.updated if old else report.added, name, version)


def export(skills: Skills, names: Collection[str]) -> dict[str, Any]:
    """What another instance syncs from. It reads the disk."""
    exported, mask = [], skills.config.secrets.mask
    for skill in filter(None, map(skills.find, names)):
        scripts = {}
        for name in (name for name in visible_files(skill) if name.startswith("scripts/")):
            with suppress(FileError):  # the format carries only text
                scripts[name.removeprefix("scripts/")] = mask(read_text(skill.folder / name))
        origin = origin_of(skill.folder)
        version = skill.version or (origin.installed_version if origin else "") or "0.0.0"
        exported.append(Exported(skill.name, mask(read_text(skill.file)), version, scripts))
    return {"skills": msgspec.to_builtins(exported), "exportedAt": datetime.now(UTC).isoformat()}
