"""Every skill in every folder. It is read on first use, and again after a change."""

import asyncio
import sys
import threading
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from octitui.config.cache import Cache
from octitui.config.files import decode, read_bytes
from octitui.config.skill_folders import Root, find_skill_files, skill_roots
from octitui.config.store import Config
from octitui.config.trust import Trust
from octitui.errors import FileError, SetupError, suggest
from octitui.skills.skill import Skill

Bar = Literal["", "broken", "untrusted", "shadowed", "system", "off"]
Parsed = dict[str, tuple[int, int, Skill]]  # by path: when it last changed, and its size


class Entry(NamedTuple):
    skill: Skill
    root: Root
    bar: Bar = ""  # what keeps it from being used
    reason: str = ""


class Shelf:
    """The library at one moment."""

    def __init__(self, entries: list[Entry]) -> None:
        self.entries = entries
        self.usable = {entry.skill.name: entry.skill for entry in entries if not entry.bar}
        # A name goes to a skill that can be used, and a real name goes before an alias.
        ranked = sorted(entries, key=lambda entry: bool(entry.bar))[::-1]
        self._named = {alias: entry for entry in ranked for alias in entry.skill.aliases}
        self._named |= {entry.skill.name: entry for entry in ranked}

    def get(self, name: str) -> Entry | None:
        from octitui.skills.reader import slug

        return self._named.get(name) or self._named.get(slug(name))

    def entry(self, name: str) -> Entry:
        if entry := self.get(name):
            return entry
        hint = suggest(name, self._named)
        hint = hint if hint.startswith("Did") else "To see them all, run: octitui list"
        raise SetupError(f'There is no skill named "{name}". {hint}')

    def skill(self, name: str) -> Skill:
        if (entry := self.entry(name)).bar:
            raise SetupError(f"{entry.skill.name} cannot be used. {entry.reason}")
        return entry.skill


class Library:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._cache = Cache(config.paths, "skills-1", Parsed)
        self._parsed: Parsed | None = None
        self._programs: dict[Skill, bool] = {}
        self._lock = threading.Lock()
        self._changes, self._changes_read = 0, -1
        self.latest = Shelf([])  # for the screen, which cannot wait

    @property
    def roots(self) -> list[Root]:
        return skill_roots(self._config.paths, self._config.settings.skills.load)

    @property
    def folders(self) -> list[Path]:
        return [root.folder for root in self.roots]

    def load(self, trust: Trust, changed: Collection[Path] | None = None) -> None:
        self.expire()

    def expire(self) -> None:
        self._changes += 1
        self._programs = {}

    def is_program(self, skill: Skill) -> bool:
        """Whether it is called, and not read. Like a skill's text, this is kept until a change."""
        from octitui.skills.adapters import adapter_of

        if skill not in (known := self._programs):
            try:
                known[skill] = adapter_of(skill).kind != "instructions"
            except FileError:  # calling it reports that
                known[skill] = True
        return known[skill]

    async def shelf(self) -> Shelf:
        is_current = self._changes_read == self._changes
        return self.latest if is_current else await asyncio.to_thread(self.read)

    def read(self) -> Shelf:
        with self._lock:
            if (changes := self._changes) != self._changes_read:
                entries = list(self._judge(self._scan()))
                if entries != self.latest.entries:
                    self.latest = Shelf(entries)
                self._changes_read = changes
            return self.latest

    def _scan(self) -> list[tuple[Skill, Root]]:
        known = self._cache.read() if self._parsed is None else self._parsed
        parsed: Parsed = {}
        found, seen = [], set()
        for root in self.roots:
            for path, stat in find_skill_files(root.folder, root.source != "extra"):
                if (identity := (stat.st_dev, stat.st_ino, root.needs_trust)) in seen:
                    continue  # installers link one skill into the folders of many tools
                seen.add(identity)
                old, stamp = known.get(path), (stat.st_ctime_ns, stat.st_size)
                parsed[path] = old if old and old[:2] == stamp else (*stamp, _read(Path(path)))
                found.append((parsed[path][2], root))
        if any(known.get(path) is not each for path, each in parsed.items()):
            self._cache.save(parsed)
        self._parsed = parsed
        return found

    def _judge(self, found: list[tuple[Skill, Root]]) -> Iterator[Entry]:
        off = {name.lower() for name in self._config.settings.skills.off}
        winners: dict[str, Skill] = {}
        for skill, root in found:
            if skill.is_broken:
                yield Entry(skill, root, "broken", str(skill.warnings[0]))
            elif root.needs_trust and not self._config.trust.covers_skill(skill.folder):
                yield Entry(skill, root, "untrusted", "It is not trusted yet. Run: octitui trust")
            elif skill.needs.os and sys.platform not in skill.needs.os:
                yield Entry(skill, root, "system", f"It runs only on {', '.join(skill.needs.os)}.")
            elif (winner := winners.setdefault(skill.name, skill)) is not skill:
                reason = f"It is shadowed by {winner.path}. Rename one of the two."
                yield Entry(skill, root, "shadowed", reason)
            elif not skill.enabled:
                yield Entry(skill, root, "off", "It is off: its SKILL.md says enabled: false.")
            elif skill.name in off:
                yield Entry(skill, root, "off", f"It is off. Run: octitui skill on {skill.name}")
            else:
                yield Entry(skill, root)


def _read(file: Path) -> Skill:
    from octitui.skills.reader import broken_skill, parse_skill

    try:
        return parse_skill(file, decode(file, read_bytes(file)))
    except FileError as error:
        return broken_skill(error)
