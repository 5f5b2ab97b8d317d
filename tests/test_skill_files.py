"""Reading SKILL.md, and finding skills in their folders."""
# ruff: noqa: F811  the fixtures are imported

import asyncio
import json
import sys
from contextlib import aclosing, suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from octitui.errors import FileError
from octitui.skills.front_matter import scalar, with_field, with_metadata
from octitui.skills.reader import parse_skill, read_skill, slug
from tests.skill_helpers import cli, listed, skills, write_skill  # noqa: F401

FILE = Path("charts/SKILL.md")
CLEAN = "---\nname: charts\ndescription: Draws charts.\n---\n\nUse a bar chart.\n"


@pytest.mark.parametrize(
    ("text", "description", "line", "fix"),
    [
        ("---\nname: charts\ndescription: Use for: charts\n---\n", "Use for: charts", 3, "quotes"),
        (
            CLEAN.replace("---\n\n", "argument-hint: [file] or dir\n---\n"),
            "Draws charts.",
            4,
            "quotes",
        ),
        ("---\nname: charts\ndescription: Plots #tags\n---\n", "Plots #tags", 3, "comment"),
        ("---\nname: charts\ndescription: [beta]\n---\n", "[beta]", 3, "quotes"),
        ("# Charts\n\nDraws\ncharts.\n\nMore.", "Draws charts.", 1, "two lines of ---"),
        (f"<!-- made by a tool -->\n{CLEAN}", "Draws charts.", 1, "Move it to line 1"),
        ("---\nname: charts\ndescription: Draws charts.\n\n# Use", "Draws charts.", 1, "Close it"),
        (CLEAN.replace("name: charts", "name: Charts!"), "Draws charts.", 2, "name: charts"),
        (CLEAN.replace("name: charts\n", ""), "Draws charts.", 1, "Add: name: charts"),
        ("---\nname: charts\n---\n# Title\nDraws charts.", "Draws charts.", 1, "no description"),
        (CLEAN.replace("---\n\n", "adapter: htp\n---\n"), "Draws charts.", 4, '"http"'),
    ],
)
def test_a_fault_is_a_warning_with_its_line_and_fix(text, description, line, fix):
    skill = parse_skill(FILE, text)
    [warning] = skill.warnings
    assert (skill.name, skill.description, warning.line) == ("charts", description, line)
    assert fix in warning.message


def test_a_bom_crlf_and_a_small_file_name_change_nothing(skills):
    (skills / "charts").mkdir()
    (skills / "charts/skill.md").write_bytes(f"\ufeff{CLEAN}".replace("\n", "\r\n").encode())
    assert listed()["charts"]["description"] == "Draws charts."
    assert read_skill(skills / "charts").body == "Use a bar chart."
    assert not listed()["charts"]["warnings"]


@pytest.mark.parametrize(
    "extra",
    [
        'metadata: {"clawdbot": {"os": ["macos"], "requires": {"bins": ["jq"], "env": ["A_KEY"]}}}',
        'metadata:\n  openclaw: \'{"os": "mac", "requires": {"bins": ["jq"]}}\'\n'
        "required_env_vars: A_KEY",
        "os: Darwin\nrequires:\n  bins: jq\nenvVars:\n  - name: A_KEY",
    ],
)
def test_needs_are_read_wherever_a_tool_puts_them(extra):
    needs = parse_skill(FILE, CLEAN.replace("---\n\n", f"{extra}\n---\n")).needs
    assert (needs.os, needs.bins, [k.name for k in needs.keys]) == (("darwin",), ("jq",), ["A_KEY"])


def test_the_body_points_at_the_real_folder(skills):
    body = "{baseDir}/a ${CLAUDE_SKILL_DIR}/b `~/.claude/skills/charts/c` $ARGUMENTS\n"
    link = "https://example.org/skills/charts/d"
    folder = write_skill(skills, "charts", extra="antiPatterns: [Pies]\n", body=body + link)
    assert read_skill(folder).instructions("sales") == (
        f"{folder}/a {folder}/b `{folder}/c` sales\n{link}\n\n## Anti-patterns\n\n- Pies"
    )


def test_examples_come_from_the_front_matter_and_from_when_to_use():
    body = '## When to use\n- "plot my monthly sales"\nDo not use for "drawing a cute cat"\n'
    text = CLEAN.replace("---\n\n", "metadata:\n  examples: |\n    graph this, please\n---\n")
    assert parse_skill(FILE, text + body).examples == (
        "graph this, please",
        "plot my monthly sales",
    )


PIECES = [
    "---\n",
    "name: ",
    "description: ",
    "metadata:",
    "\n",
    "  ",
    "[",
    "{",
    '"',
    "&a ",
    "*a",
    "- ",
    "requires: ",
    "install: ",
    "? ",
    "#",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5)).map("".join))
def test_any_text_gives_a_name_and_a_description_or_a_clear_error(text):
    with suppress(FileError):
        skill = parse_skill(FILE, f"---\n{text}")
        assert skill.name == slug(skill.name) and skill.description


@given(st.text(min_size=1).filter(lambda text: text.split() and "---" not in text))
def test_an_edit_changes_one_field_and_keeps_comments_and_unknown_keys(value):
    old = "---\n# mine\nname: charts\ndescription: >\n  Old\n  text\n# why\nodd: [1]\n---\nBody\n"
    new = with_metadata(with_field(old, "description", scalar(value)), "version", value)
    skill = parse_skill(FILE, new)
    assert skill.description == skill.version == " ".join(value.split())
    assert "# mine\nname: charts\n" in new and "\n# why\nodd: [1]\n" in new and not skill.faults


def test_nested_aliases_cannot_blow_up():
    laughs = "".join(f"  a{n}: &a{n} [{f'*a{n - 1}, ' * 9}x]\n" for n in range(1, 12))
    text = CLEAN.replace("---\n\n", f"metadata:\n  a0: &a0 x\n{laughs}---\n")
    skill = parse_skill(FILE, text)
    assert skill.description == "Draws charts." and skill.faults


def test_every_skill_is_listed_with_the_reason_that_it_cannot_run(skills, tmp_path):
    write_skill(skills, "fine")
    write_skill(tmp_path / "user/.claude/skills/deep/er", "fine", "The other one.")
    write_skill(tmp_path / "user/.codex/skills", "theirs")
    write_skill(
        skills, "elsewhere", extra=f"os: {'win32' if sys.platform != 'win32' else 'linux'}\n"
    )
    write_skill(skills, "keyless", extra="requires: {env: [SOME_KEY]}\n")
    write_skill(skills, "always", extra="always: true\nrequires: {bins: [no-such-program]}\n")
    write_skill(skills, "disabled", extra="enabled: false\n")
    (write_skill(skills, "latin") / "SKILL.md").write_bytes(b"---\nname: latin\ndescription: \xe9")
    (tmp_path / "user/.codex/skills/loop").symlink_to(tmp_path / "user/.codex/skills")
    found = json.loads(cli("list", "--json").stdout)
    own = {(s["name"], s["source"]): s["reason"] for s in found if s["source"] != "bundled"}
    assert {key for key, why in own.items() if not why} == {
        ("fine", "home"), ("theirs", "codex"), ("always", "home"),
    }  # fmt: skip
    assert f"shadowed by {skills}/fine/SKILL.md" in own["fine", "claude"]
    assert "SKILL.md:3: error: The file is not UTF-8" in own["latin", "home"]
    assert "octitui config set SOME_KEY <value>" in own["keyless", "home"]
    assert (
        "runs only on" in own["elsewhere", "home"] and "enabled: false" in own["disabled", "home"]
    )
    assert len(own) == 8 and all(each["ready"] == (not each["reason"]) for each in found)


@pytest.mark.parametrize("place", [".octitui/skills", ".claude/skills"])
def test_a_projects_skill_is_off_until_trusted_and_again_after_a_change(workspace, place):
    folder = write_skill(workspace / place, "deploy", files={"scripts/go.sh": "echo one"})
    assert "octitui trust" in listed()["deploy"]["reason"]
    assert "echo one" in cli("trust").stdout
    assert listed()["deploy"]["ready"]
    (folder / "scripts/go.sh").write_text("echo two")
    assert not listed()["deploy"]["ready"]


def test_a_stray_file_in_the_skills_folder_hides_no_skill(skills):
    write_skill(skills, "inner")
    (skills / "SKILL.md").write_text(CLEAN)
    assert {"inner", "charts"} <= set(listed()) and cli("remove", "charts").exit_code == 1


def test_switching_off_leaves_the_files_alone_and_a_damaged_cache_is_rebuilt(skills, home):
    before = (write_skill(skills, "charts") / "SKILL.md").read_bytes()
    cli("skill", "off", "Charts")
    next((home / "cache").glob("skills-*")).write_bytes(b"\x93junk")
    assert not listed()["charts"]["ready"]
    cli("skill", "on", "charts")
    assert listed()["charts"]["ready"] and (skills / "charts/SKILL.md").read_bytes() == before


async def test_a_saved_skill_is_there_without_a_restart(chat, skills):
    assert not chat.engine.skills.find("charts")
    async with aclosing(chat.engine.config.watch()) as saves:
        saved = asyncio.ensure_future(anext(saves))
        while not saved.done():
            write_skill(skills, "charts")
            await asyncio.wait([saved], timeout=0.3)
    assert chat.engine.skills.find("charts").description == "Does a job."
