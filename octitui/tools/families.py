"""The tool families that no other package owns."""

from octitui.agent.parts import Parts
from octitui.agent.toolbox import Family
from octitui.tools import files, search, shell


def add_families(parts: Parts) -> None:
    changing = files.write_file, files.edit_file, files.move_file, files.delete_file
    parts.toolbox.add(
        Family(
            "filesystem", (files.read_file, *changing, search.list_dir, search.glob, search.grep)
        ),
        Family("shell", (shell.shell,)),
    )
