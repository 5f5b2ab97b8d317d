"""Whether a skill has the keys and programs that it needs, and how to get them if not."""

import re
import shutil
import sys
from collections.abc import Sequence
from functools import cache, reduce
from typing import Any, Literal, NamedTuple

from octitui.config.store import Config
from octitui.skills.skill import Key, Skill

_RUNS_SCRIPT = re.compile(
    r"(?:\b(?:python3?|node|bash|sh|bun|tsx|uv run) +[\"']?(?:\./)?|\{baseDir\}/|SKILL_DIR\}?/)"
    r"(scripts/[\w./-]+\.\w+)"
)


class Setup(NamedTuple):
    """What the user must do before a skill can run. It is no failure of the skill."""

    type: Literal["credential_missing", "binary_missing", "scripts_missing"]
    skill: str
    missing: Sequence[Any]  # of keys, each is {"key", "label"}; otherwise each is a name
    brief: str
    message: str


class Readiness:
    """It reads the disk, and remembers which programs it found: make one for each look."""

    def __init__(self, config: Config) -> None:
        self._config, self._has = config, cache(shutil.which)

    def setup(self, skill: Skill) -> Setup | None:
        needs = skill.needs
        if skill.adapter == "subprocess" and not any(skill.folder.glob("scripts/invoke.*")):
            return _for_scripts(skill, ["scripts/invoke.py"])
        if needs.always:
            return None
        secrets = self._config.secrets
        keys = [k for k in needs.keys if k.required and not secrets.get(k.name, k.name.upper())]
        programs = [name for name in needs.bins if not self._has(name)]
        choices = () if any(map(self._has, needs.any_bins)) else needs.any_bins
        if keys:
            first = _for_keys(skill, keys)
            also = f"\n{for_programs(skill, programs, choices).message}" * bool(programs or choices)
            return first._replace(message=first.message + also)
        return for_programs(skill, programs, choices) if programs or choices else None

    def setup_of_instructions(self, skill: Skill) -> Setup | None:
        """A copy of SKILL.md alone cannot run the scripts that came with it."""
        named, workspace = _RUNS_SCRIPT.findall(skill.body), self._config.paths.workspace
        found = (folder / name for folder in (skill.folder, workspace) for name in named)
        if not named or (skill.folder / "scripts").is_dir() or any(p.exists() for p in found):
            return None
        return _for_scripts(skill, sorted(set(named)))

    def unmet_settings(self, skill: Skill) -> list[str]:
        """They are other tools' settings as a rule, so they only earn a warning."""

        def is_true(name: str) -> bool:
            settings: object = self._config.settings
            return bool(reduce(lambda own, key: getattr(own, key, None), name.split("."), settings))

        return [name for name in skill.needs.config if not is_true(name)]


def _for_scripts(skill: Skill, names: list[str]) -> Setup:
    problem = f"{skill.name} uses local scripts that are not installed, such as {names[0]}."
    message = f"{problem}\n  Run: octitui add {skill.name} --force"
    return Setup("scripts_missing", skill.name, names, "lacks scripts", message)


def _for_keys(skill: Skill, keys: list[Key]) -> Setup:
    names = ", ".join(key.name for key in keys)
    lines = [f"{skill.name} needs {'a key' if len(keys) == 1 else 'keys'}: {names}."]
    lines += [f"  {key.name}: {key.description}" for key in keys if key.description]
    lines += [f"  Get it at {skill.needs.homepage}"] * bool(skill.needs.homepage)
    lines += [f"  Run: octitui config set {key.name} <value>" for key in keys]
    missing = [{"key": k.name} | ({"label": k.description} if k.description else {}) for k in keys]
    return Setup("credential_missing", skill.name, missing, f"needs {names}", "\n".join(lines))


def for_programs(skill: Skill, programs: Sequence[str], choices: Sequence[str] = ()) -> Setup:
    names = ", ".join([*programs, *filter(None, [" or ".join(choices)])])
    missing = [*programs, *choices]
    hints = [
        f"  To install it: {hint.how}"
        for hint in skill.needs.hints
        if (not hint.os or sys.platform in hint.os) and (not hint.bins or {*hint.bins} & {*missing})
    ]
    advice = "\n".join(hints) or "  Install it, and see that it is on PATH."
    message = f"{skill.name} needs a program that is not installed: {names}.\n{advice}"
    return Setup("binary_missing", skill.name, missing, f"needs {names}", message)
