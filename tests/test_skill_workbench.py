"""Writing, packing, testing and explaining a skill."""
# ruff: noqa: F811  the fixtures are imported

import json
import re
import zipfile
from pathlib import Path

import pytest
import skills_ref
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from octitui.errors import FileError
from octitui.skills.authoring import standard_text
from octitui.skills.cases import parse_cases
from octitui.skills.diagnosis import too_alike
from octitui.skills.reader import read_skill
from octitui.skills.templates import TEMPLATES
from tests.helpers import MODEL, call
from tests.skill_helpers import cli, minilm, sent_text, skills, write_many, write_skill  # noqa: F401

JUDGE = "You grade"


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_new_skill_passes_the_standards_validator(template, skills):
    done = cli("skill", "new", "My Skill", "-t", template, "-d", 'Use for: "x" --- #1')
    assert done.stdout == f"{skills}/my-skill\n" and skills_ref.validate(skills / "my-skill") == []
    assert read_skill(skills / "my-skill").description == 'Use for: "x" -- #1'
    assert cli("skill", "new", "my-skill").exit_code == 2


def test_a_pack_meets_the_standard_means_the_same_and_holds_nothing_private(skills, tmp_path):
    extra = "# mine\ntags: [a, b]\nallowed-tools: [Read]\n"
    extra += 'metadata: {"openclaw": {"requires": {"bins": ["sh"]}}}\n'
    files = {
        ".env": "K=1",
        ".evolution/signals.jsonl": "",
        "evals/evals.json": "",
        "scripts/a.py": "",
    }
    original = read_skill(write_skill(skills, "odd", "Use for: odd jobs", extra, files=files))
    assert "tags" in cli("skill", "pack", "odd").stderr
    with zipfile.ZipFile("odd.skill") as archive:
        assert archive.namelist() == ["odd/SKILL.md", "odd/scripts/a.py"]
        archive.extractall(tmp_path)
    assert skills_ref.validate(tmp_path / "odd") == []
    assert read_skill(tmp_path / "odd") == replace(
        original, path=f"{tmp_path}/odd/SKILL.md", faults=()
    )
    assert "# mine" in (tmp_path / "odd/SKILL.md").read_text()


LINES = [
    "name: any",
    "description: a: b",
    "description: ok",
    "license: [x]",
    "metadata:",
    "  k: v",
    "  n: {a: 1}",
    "x-y: &a 1",
    "compatibility: ''",
    "# a --- b",
    "allowed-tools:",
    "  - Read",
    "description: |",
]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(LINES), max_size=6), st.text(max_size=20).filter(str.isprintable))
def test_whatever_is_pasted_becomes_standard(tmp_path, lines, body):
    (folder := tmp_path / "any").mkdir(exist_ok=True)
    (folder / "SKILL.md").write_text(
        standard_text("\n".join(["---", *lines, "---", body]), "any")[0]
    )
    assert skills_ref.validate(folder) == []


@pytest.mark.parametrize(
    ("second", "problem"),
    [
        ('{"id": 7, "expectations": ["x"]}', "Case 7: Object missing required field `prompt`"),
        ('{"id": 7, "prompt": "p"}', "Case 7: It checks nothing"),
        (
            '{"id": 7, "prompt": "p", "scorers": [{"kind": "regex", "pattern": "("}]}',
            "Case 7: The pattern is wrong",
        ),
        (
            '{"id": 7, "prompt": "p", "expected_output": "x", "files": ["../a"]}',
            "Case 7: The skill's folder has no file",
        ),
        ('{"id": 7, "prompt": "p" "x"}', "Case 2: This is not JSON"),
    ],
)
def test_a_malformed_test_file_names_the_case_and_the_line(second, problem):
    text = f'{{"evals": [\n {{"id": 1, "prompt": "p", "expectations": ["x"]}},\n {second}\n]}}'
    with pytest.raises(FileError, match=re.escape(f"evals.json:3: {problem}")):
        parse_cases(Path("a/evals/evals.json"), text)


def test_cases_run_with_and_without_the_skill_and_errors_are_counted_apart(
    skills, model, workspace
):
    case = {
        "id": 1,
        "prompt": "Greet",
        "files": ["evals/who.txt"],
        "expectations": ["It is polite"],
    }
    case["scorers"] = [
        {"kind": "contains", "value": "Ahoy"},
        {"kind": "file_exists", "path": "hi.txt"},
    ]
    write_skill(
        skills,
        "greet",
        body="Say Ahoy.",
        files={"evals/evals.json": {"evals": [case]}, "evals/who.txt": "Ann"},
    )
    grade = {
        "system": JUDGE,
        "user": "who.txt .3 bytes.\nAnn",
        "text": '[{"passed": true, "evidence": "yes"}]',
    }
    write = {
        "system": "Say Ahoy",
        "role": "user",
        "calls": [call("write_file", path="hi.txt", content="hi")],
    }
    model.rules += [grade, write, {"system": "Say Ahoy", "text": "Ahoy"}]
    done = cli("skill", "test", "greet", "-m", MODEL, "-n", "2")
    assert re.search(r"With the skill +100% ± 0% +2 +0 +0 +240", done.stdout), done.output
    assert re.search(r"Without it +0% ± 0% +0 +2 +0 +120", done.stdout)
    assert (
        "judged by a model" in done.stdout and done.exit_code == 0 and not list(workspace.iterdir())
    )
    model.rules[:0] = [
        {**grade, "times": 1, "text": "Looks good!"},
        {**grade, "times": 1, "text": '[{"passed": false}]'},
    ]
    done = cli("skill", "test", "greet", "-m", MODEL, "-j", "1", "--no-baseline", "--json")
    report = json.loads(done.stdout)
    assert [run["outcome"] for run in report["runs"]] == [
        "error",
        "miss",
        "pass",
    ] and done.exit_code == 1
    assert report["summary"]["with"].items() >= {"rate": 0.5, "errors": 1, "misses": 1}.items()
    assert report["summary"]["with"]["spread"] == pytest.approx(0.707, abs=0.001)


def test_a_trigger_test_takes_the_draft_a_late_load_and_a_time_out_for_what_they_are(
    skills, model, tmp_path
):
    write_skill(skills, "greet", "The installed one.")
    listed = [
        {"query": q, "should_trigger": q != "other"} for q in ("late", "slow", "ignored", "other")
    ]
    draft = write_skill(tmp_path, "greet", "The draft.", files={"evals/triggers.json": listed})
    model.rules += [
        {"user": "late", "role": "user", "calls": [call("list_dir")]},
        {"user": "late", "calls": [call("get_skill", skill="greet")]},
        {"user": "slow", "wait": 5},
    ]
    done = cli("skill", "test", draft, "-m", MODEL, "-n", "1", "--timeout", "1.5", "--json")
    assert [run["outcome"] for run in json.loads(done.stdout)["runs"]] == [
        "pass",
        "error",
        "miss",
        "pass",
    ]
    assert all(
        "The draft." in sent_text(r) and "The installed" not in sent_text(r) for r in model.requests
    )


async def test_why_names_each_cause(chat, skills, minilm, tmp_path):
    write_many(skills)
    (write_skill(skills, "empty") / "SKILL.md").write_text("")
    hidden = write_skill(tmp_path / "user/.claude/skills", "chess")
    write_skill(skills, "keyless", extra="requires: {env: [SOME_KEY]}\n")
    write_skill(skills, "teeth", "Answers questions about dentistry and teeth.")

    async def why(name, query="my tooth hurts"):
        return await chat.command(f"/why {name} {query}")

    assert re.match("Not parsed.\n.*SKILL.md:1: error: The file is empty", await why("empty"))
    assert re.match(f"Shadowed.\n.*{skills}/chess/SKILL.md", await why(hidden))
    assert re.match("Not eligible.\n.*SOME_KEY", await why("keyless"))
    assert (await why("chess")).startswith("Scores too low")
    assert re.match(
        r"(?s)Outranked.\nIt is #2 .* teeth: .*lacks: tooth, hurts", await why("dentistry")
    )
    await chat.say("my tooth hurts")
    assert (await why("teeth", "")).startswith("Offered and passed over")
    assert "It was not offered" in await why("chess", "")
    assert (
        await chat.engine.skill_work.why("teeth", "my tooth hurts")
    ).verdict == "offered and passed over"
    index = await (await chat.engine.skills.router()).index()
    assert [each.name for each in too_alike(index, "teeth")] == ["dentistry"] and not too_alike(
        index, "chess"
    )


async def test_a_whole_request_is_tried_in_the_sandbox_and_stays_out_of_the_chat(
    sandbox_image, chat, skills, workspace
):
    write_skill(
        skills, "count", files={"scripts/count.sh": 'wc -w < "$1" > /output/n.txt; ls /.dockerenv'}
    )
    (workspace / "a.txt").write_text("one two")
    run = call("octavus_skill_run", skill="count", script="count.sh", args=["a.txt"])
    chat.model.rules += [{"role": "user", "calls": [run]}, {"text": "Two words."}]
    await chat.command("/try count how long is a.txt?")
    [step] = chat.state.turns[-1].children[0].tool_steps
    assert json.loads(step.output) == {
        "exitCode": 0,
        "stdout": "/.dockerenv\n",
        "stderr": "",
        "files": ["n.txt"],
    }
    assert chat.state.turns[-1].output == "Two words." and not chat.state.conversation.history


def test_the_examples_in_the_first_skill_guide_are_valid():
    guide = (Path(__file__).parent.parent / "docs/first-skill.md").read_text()
    header, cases = re.findall(r"```\w+ skill\n(.*?)```", guide, re.S)
    assert standard_text(header, "word-count") == (header, [])
    [case] = parse_cases(Path("a/evals/evals.json"), cases)
    assert case.checks and case.sentences
