"""A permission rule: `tool` or `tool(pattern)`."""

import re
from fnmatch import fnmatchcase
from functools import cached_property
from unicodedata import normalize

_RULE = re.compile(r"([\w*.-]+)\s*(?:\((\s*\S.*)\))?", re.S)
_SECOND_RULE = re.compile(r"""[^("'\\]*\)\s*,\s*[\w*.-]+\(""")
_BRACKET = re.compile(r"(\[[*?\[]\])|\[")  # the first three stand for *, ? and [ themselves


class Rule:
    def __init__(self, text: str) -> None:
        match = _RULE.fullmatch(text.strip())
        if not match:
            raise ValueError(
                f'"{text}" is not a rule. Write a tool, or a tool with a pattern: '
                'edit_file, "shell(pytest *)".'
            )
        if _SECOND_RULE.match(match[2] or ""):
            raise ValueError(f'"{text}" is several rules. Put each on its own line, after "- ".')
        self.tool = match[1].lower()
        self.pattern = match[2] and match[2].strip()

    def __str__(self) -> str:
        return f"{self.tool}({self.pattern})" if self.pattern else self.tool

    def covers(self, tool: str) -> bool:
        return fnmatchcase(tool.lower(), self.tool)

    def matches(self, subject: str) -> bool:
        subject = normalize("NFC", subject)  # macOS keeps an accent apart from its letter
        return not self.pattern or any(fnmatchcase(subject, form) for form in self._forms)

    @cached_property
    def _forms(self) -> set[str]:
        """`git *` also matches a bare `git`, but never `gitk`. Some write that as `git:*`."""
        pattern = normalize("NFC", self.pattern or "")
        # Pasted from a web page, all of its spaces may be no-break ones.
        forms = {pattern, pattern if " " in pattern else pattern.replace("\xa0", " ")}
        # In app/[id]/** the brackets are part of a name.
        forms |= {_BRACKET.sub(lambda found: found[1] or "[[]", form) for form in forms}
        prefixes = {form[:-2] for form in forms if form.endswith((" *", ":*"))}
        return forms | prefixes | {f"{prefix} *" for prefix in prefixes}
