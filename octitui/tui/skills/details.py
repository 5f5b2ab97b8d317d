"""All that is known of the chosen skill."""

from contextlib import suppress
from functools import partial

from octitui.display import count, one_line
from octitui.errors import FileError
from octitui.skills.adapters import adapter_of
from octitui.skills.contents import visible_files
from octitui.skills.evolution import proposal_file
from octitui.skills.service import Listing, Skills
from octitui.tui.text.blocks import GAP, Block, MarkdownBlocks, text_blocks
from octitui.tui.text.lines import Line, indent, wrap
from octitui.tui.themes import Palette

SHOWN_FILES = 12


def _fact(name: str, value: str, width: int, palette: Palette) -> list[Line]:
    return indent(
        wrap([(one_line(value, 1000), palette.text)], width - 9), (f"{name:9}", palette.muted)
    )


def detail_blocks(skills: Skills, item: Listing) -> list[Block]:
    """It reads the disk."""
    (skill, root, bar, _), tally, _, reason = item
    roles = [
        role
        for role in skills.config.settings.skills.roles
        if skill.name in skills.offers.assigned(role.lower())
    ]
    files, runs, body = visible_files(skill), "", ""
    with suppress(FileError):  # the issues below say why
        body, adapter = skill.body, adapter_of(skill)
        runs = f"{adapter.kind} {adapter.url}"
    facts = {
        "Runs as": runs,
        "Record": f"{tally.successes:,} of {count(tally.runs, 'run')} went well" * bool(tally.runs),
        "Roles": ", ".join(roles),
        "Folder": f"{skill.folder}{'' if root.is_writable else ' (read-only)'}",
        "Files": ", ".join(files[:SHOWN_FILES]) + ", …" * (len(files) > SHOWN_FILES),
    }
    blocks = [*text_blocks(skill.description), GAP] if skill.description else []
    if reason and bar != "broken":
        blocks += [*text_blocks(reason, "warning"), GAP]
    if proposal_file(skill).exists():
        blocks += [
            *text_blocks("A proposed change waits for you. Press v to review it.", "accent"),
            GAP,
        ]
    blocks += [Block(partial(_fact, name, value)) for name, value in facts.items() if value]
    for issue in skills.check(skill.folder):
        blocks += text_blocks(f"{issue.file.name}:{issue.line}: {issue.message}", issue.severity)
    return [*blocks, *MarkdownBlocks().of(body)]
