"""Keys from the environment and home's .env, and keeping them out of everything else."""

import io
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from octitui.config.files import read_text, save_private
from octitui.errors import FileError

MASK_PREFIX = "[masked:"
# People look for these among the settings. As variables they are masked like every other key.
_SETTINGS_IN_ENV = {
    "telegram.bottoken": "TELEGRAM_BOT_TOKEN",
    "slack.bottoken": "SLACK_BOT_TOKEN",
    "slack.apptoken": "SLACK_APP_TOKEN",
    "n8n.apikey": "N8N_API_KEY",
    "google.clientsecret": "GOOGLE_CLIENT_SECRET",
}
_SECRET_NAME = re.compile(r"(API_?KEY|(^|_)KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(_\d+)?$")
_KNOWN_SHAPES = (
    r"sk-(?:(?:ant|proj|or)-[\w-]{32,}|[A-Za-z0-9]{40,})",
    r"sk_live_\w{20,}",
    r"rk_live_\w{20,}",
    r"gh[pousr]_\w{36,}",
    r"github_pat_\w{60,}",
    r"AIza[\w-]{35}",
    r"xox[bp]-[\w-]{40,}",
    r"hf_[A-Za-z]{34}\b",
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s+/=:,\\-]{40,20000}?-----END [A-Z ]*PRIVATE KEY-----",
)
_ENV_LINE = re.compile(
    r"""^((?:export )?([A-Z][A-Z0-9_]*)=["']?)([\w+/=.:@!#%~-]+)(?=["']?\r?$)""", re.M
)
_NAME_THEN_EQUALS = re.compile(r"=(?<=[A-Z0-9_]{3}=)")  # ten times as fast to rule out


def is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name.upper()))


def variable_for(setting: str) -> str:
    """The variable that holds a key such as `slack.botToken`, or ""."""
    return _SETTINGS_IN_ENV.get(re.sub("[-_]", "", setting).lower(), "")


def _could_be_real(value: str) -> bool:
    # Masking a stand-in such as "ollama" or "postgres" would garble ordinary text.
    hard_to_guess = len(value) >= 16 or (len(value) >= 8 and any(map(str.isdigit, value)))
    return hard_to_guess and not value.startswith(("/", "~/"))


def _masked_line(line: re.Match[str]) -> str:
    """A project's own .env holds secrets that the environment does not know."""
    start, name, value = line.groups()
    return f"{start}{MASK_PREFIX}{name}]" if is_secret(name) and _could_be_real(value) else line[0]


class Secrets:
    """The environment, with .env filling its gaps. The process's own is never changed."""

    def __init__(self, path: Path, written: dict[str, str] | None = None) -> None:
        """`written` lets the keys that `hide` was told of outlast this object."""
        self.written = {} if written is None else written
        self.saved = {name.upper(): value for name, value, _ in _read_env(path) if name}
        gaps = {name: value for name, value in self.saved.items() if not os.environ.get(name)}
        self._values = {**os.environ, **gaps}
        # For child processes, which get the file's bytes whatever the locale.
        self.environment = self._values | {n: os.fsdecode(v.encode()) for n, v in gaps.items()}
        pairs = [*os.environ.items(), *self.saved.items()]
        self._known = {value.strip(): name for name, value in pairs if is_secret(name)}
        self.hide({})

    def hide(self, names_by_key: Mapping[str, str]) -> None:
        """Also mask these keys, which are written in some other file."""
        self.written |= names_by_key
        values = self.written | self._known
        self._masks = [
            (value, f"{MASK_PREFIX}{values[value]}]")
            for value in sorted(filter(_could_be_real, values), key=len, reverse=True)
        ]

    def get(self, *names: str) -> str:
        """The first of these variables that is set, or ""."""
        return next(filter(None, map(self._values.get, names)), "").strip()

    def how_to_change(self, name: str) -> str:
        if os.environ.get(name):
            return f"Change {name} in your shell's environment, and start octitui again."
        return f"Run: octitui config set {name} <value>"

    def mask(self, text: str) -> str:
        for value, mask in self._masks:
            text = text.replace(value, mask)
        # One by one is three times as fast, since each begins with plain text.
        if any(re.search(shape, text) for shape in _KNOWN_SHAPES):
            text = re.sub("|".join(_KNOWN_SHAPES), f"{MASK_PREFIX}KEY]", text)
        return _ENV_LINE.sub(_masked_line, text) if _NAME_THEN_EQUALS.search(text) else text

    @property
    def all_masks(self) -> str:
        """Masking adds no other text, except a name that stands beside it."""
        return "".join([f"{MASK_PREFIX}KEY]", *(mask for _, mask in self._masks)])

    def for_commands(self, passed: Collection[str]) -> dict[str, str]:
        """The environment of an agent's commands: no secrets but those that the user passes."""
        public = {name: value for name, value in os.environ.items() if not is_secret(name)}
        return public | {name: self.environment[name].strip() for name in passed if self.get(name)}


def save_variable(path: Path, name: str, value: str) -> None:
    kept = "".join(source for own, _, source in _read_env(path) if own.upper() != name)
    quoted = value.replace("\\", "\\\\").replace("'", "\\'")
    save_private(path, f"{kept.rstrip()}\n{name}='{quoted}'\n".lstrip())


def _read_env(path: Path) -> list[tuple[str, str, str]]:
    """Each entry's name, value and source text. A comment has no name."""
    text = read_text(path)
    if not text:
        return []
    from dotenv.parser import parse_stream

    entries = []
    for entry in parse_stream(io.StringIO(text)):
        source = entry.original.string
        if entry.error or "\0" in source or (entry.key and entry.value is None):
            line = entry.original.line + source[: -len(source.lstrip())].count("\n")
            raise FileError(path, line, "Write this line as NAME=value, with any quotes closed.")
        entries.append((entry.key or "", entry.value or "", source))
    return entries
