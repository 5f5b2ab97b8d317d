"""What is wrong in a skill's files, beyond the faults that the reader works around."""

import re
from pathlib import Path

from octitui.config.files import read_text
from octitui.config.store import Config
from octitui.errors import FileError, Issue
from octitui.skills.adapters import adapter_of
from octitui.skills.cases import CASES_FILE, REQUESTS_FILE, parse_cases, parse_requests
from octitui.skills.front_matter import read_document
from octitui.skills.reader import parse_skill, read_skill
from octitui.skills.readiness import Readiness

ADVISED_LINES, ADVISED_TOKENS = 500, 5000
_OWN_FILE = re.compile(r"(?:\]\(|\{baseDir\}/|`)((?:scripts|references|assets)/[\w./-]+\.\w+)")


def tokens(text: str) -> int:
    """An estimate that holds for no model in particular."""
    return round(len(text.encode(errors="replace")) / 4)


def check_folder(folder: Path, config: Config) -> list[Issue]:
    files = [read_skill(folder).file, *(folder / name for name in (CASES_FILE, REQUESTS_FILE))]
    return [
        issue for file in files if file.exists() for issue in lint(config, file, read_text(file))
    ]


def lint(config: Config, file: Path, text: str) -> list[Issue]:
    """Of any file in a skill's folder."""
    name = "/".join(file.parts[-2:])
    try:
        if file.name.lower() == "skill.md":
            return _lint_skill(config, file, text)
        if name in (CASES_FILE, REQUESTS_FILE):
            (parse_cases if name == CASES_FILE else parse_requests)(file, text)
        elif file.suffix == ".py":
            compile(text, file.name, "exec", dont_inherit=True)
    except FileError as error:
        return [Issue.of(error)]
    except SyntaxError as error:
        return [Issue(file, error.lineno or 1, "error", f"Python cannot read this: {error.msg}.")]
    return []


def _lint_skill(config: Config, file: Path, text: str) -> list[Issue]:
    skill, document = parse_skill(file, text), read_document(text)
    found = [
        (document.line_of("metadata"), f"It expects the setting {name}, which is not on here.")
        for name in Readiness(config).unmet_settings(skill)
    ]
    for number, line in enumerate(text.split("\n"), 1):
        absent = (name for name in _OWN_FILE.findall(line) if not (file.parent / name).exists())
        found += [
            (number, f"The skill has no file {name}. Add it, or mend the path.") for name in absent
        ]
    lines, size = document.body.count("\n") + 1, tokens(document.body)
    if lines > ADVISED_LINES or size > ADVISED_TOKENS:
        length = f"The instructions have {lines:,} lines and about {size:,} tokens."
        found.append((1, f"{length} Past 500 or 5,000, move detail to references/."))
    issues = [*skill.warnings, *(Issue(file, line, "warning", problem) for line, problem in found)]
    try:
        adapter_of(skill)
    except FileError as error:  # the skill still loads, and says this when it is called
        issues.append(Issue(error.path, error.line, "warning", error.problem))
    return issues
