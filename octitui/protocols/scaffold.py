"""Starts a protocol in home, from nothing or as a copy."""

import shutil
from pathlib import Path

from octitui.display import as_json
from octitui.errors import SetupError
from octitui.protocols.checks import KEBAB

_PROTOCOL = """\
triggers:
  user-message:
    input:
      USER_MESSAGE: { type: string }

agent:
  model: %s
  system: system

handlers:
  user-message:
    Take the message:
      block: add-message
      role: user
      prompt: message
      input: [USER_MESSAGE]
    Answer:
      block: next-message
"""


def _free_folder(home: Path, slug: str) -> Path:
    if not KEBAB.fullmatch(slug):
        raise SetupError("Write the name in kebab-case, as in my-agent.")
    if (folder := home / "protocols" / slug).exists():
        raise SetupError(f"{folder} exists already. Pick another name.")
    return folder


def new_protocol(home: Path, slug: str, model: str) -> Path:
    ((folder := _free_folder(home, slug)) / "prompts").mkdir(parents=True)
    settings = {"slug": slug, "name": slug.replace("-", " ").capitalize(), "format": "interactive"}
    for name, text in {
        "prompts/system.md": "You are a helpful assistant.\n",
        "prompts/message.md": "{{USER_MESSAGE}}\n",
        "settings.json": as_json(settings) + "\n",
        "protocol.yaml": _PROTOCOL % model,
    }.items():
        (folder / name).write_text(text)
    return folder


def copy_protocol(home: Path, folder: Path) -> Path:
    """The copy takes the place of a bundled one."""
    return Path(
        shutil.copytree(folder, _free_folder(home, folder.name), copy_function=shutil.copyfile)
    )
