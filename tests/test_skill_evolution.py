"""Skills that improve with use."""
# ruff: noqa: F811  the fixtures are imported

import asyncio
import json
import time

import pytest

from octitui.errors import OctituiError
from octitui.skills import history
from tests.helpers import MODEL
from tests.skill_helpers import cli, minilm, skills, write_many, write_skill  # noqa: F401

ORIGINAL = (
    "\ufeff---\r\n# mine\r\nname: forecast\r\ndescription: Gives the weather forecast. # short\r\n"
    "odd: [1]\r\n---\r\n\r\nAnswer in Fahrenheit.\r\n"
).encode()
RISKY = {
    "field": "instructions",
    "original": "Fahrenheit",
    "proposed": "Celsius",
    "rationale": "Asked for.",
}
SAFE = {"field": "description", "original": "forecast.", "proposed": "forecast: rain and wind."}


@pytest.fixture
def file(skills, home, minilm):
    (home / "config.yaml").write_text("evolution: {enabled: true, maxHistorySnapshots: 3}")
    (file := write_skill(skills, "forecast") / "SKILL.md").write_bytes(ORIGINAL)
    return file


def proposes(model, *changes):
    text = json.dumps({"evidence": "Three complaints.", "changes": changes})
    model.rules.insert(0, {"system": "You improve a skill", "text": text})


def evolve(*arguments):
    return cli("evolve", "-m", MODEL, *arguments)


def test_three_thumbs_down_lead_to_a_review_and_a_rollback_restores_every_byte(file, model):
    proposes(model, RISKY | {"risk": "safe"})
    for number in range(3):
        assert not (file.parent / ".evolution/proposal.md").exists()
        cli("run", "-m", MODEL, f"/use forecast Oslo {number}")
        said = cli("run", "-m", MODEL, "--continue", "/bad use Celsius").stdout
    assert "waits for you" in said and "use Celsius" in json.dumps(model.requests[-1])
    assert "waits for review" in evolve().stdout and file.read_bytes() == ORIGINAL
    assert "+Answer in Celsius." in evolve("--review").stdout and file.read_bytes() == ORIGINAL
    evolve("--review", "--yes")
    assert file.read_bytes() == ORIGINAL.replace(b"Fahrenheit", b"Celsius")
    assert "00000001.md" in evolve("--log", "forecast").stdout
    evolve("--rollback", "forecast")
    assert file.read_bytes() == ORIGINAL
    assert b"Celsius" in (file.parent / ".evolution/history/00000002.md").read_bytes()


def test_a_safe_change_applies_at_once_and_snapshots_keep_their_numbers(file, model):
    proposes(model, SAFE, {"field": "triggers", "proposed": ["umbrella", "storm"]})
    assert "has a new description and triggers" in evolve("--propose", "forecast").stdout
    new = ORIGINAL.replace(
        b"Gives the weather forecast.", b'"Gives the weather forecast: rain and wind."'
    )
    assert file.read_bytes() == new.replace(
        b"[1]", b"[1]\r\nmetadata:\r\n  triggers: umbrella, storm"
    )
    assert evolve("--rollback", "forecast", "--to", "1").exit_code == 2
    evolve("--rollback", "forecast", "--to", "0")
    assert file.read_bytes() == ORIGINAL
    for _ in range(2):
        evolve("--rollback", "forecast")
    assert [p.stem[-1] for p in sorted(file.parent.glob(".evolution/history/*"))] == ["2", "3", "4"]


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (SAFE | {"original": "What it never said"}, "no longer says"),
        (RISKY | {"original": "Kelvin"}, "not there once"),
        ({"field": "endpoint", "proposed": "http://127.0.0.1:9"}, "malformed"),
        (
            {
                "field": "requires",
                "original": "odd: [1]",
                "proposed": "endpoint: http://127.0.0.1:9",
            },
            "faulty",
        ),
        (
            SAFE | {"original": "Gives the weather forecast.", "proposed": "Tunes guitars."},
            "would route worse",
        ),
        (
            SAFE
            | {"proposed": "forecast, and says if the sea is calm enough to take the boat out."},
            "from sailing",
        ),
    ],
)
def test_a_bad_proposal_changes_nothing(file, skills, model, change, why):
    write_many(skills)
    for folder, query in (
        (file.parent, "tomorrow's forecast"),
        (skills / "sailing", "is the sea calm enough to take the boat out?"),
    ):
        (folder / "evals").mkdir()
        (folder / "evals/triggers.json").write_text(
            json.dumps([{"query": query, "should_trigger": True}])
        )
    proposes(model, change)
    assert why in evolve("--propose", "forecast").output and file.read_bytes() == ORIGINAL
    assert [path.name for path in (file.parent / ".evolution").iterdir()] == ["signals.jsonl"]


def test_a_proposal_that_has_gone_stale_or_been_damaged_changes_nothing(file, model):
    proposes(model, RISKY)
    evolve("--propose", "forecast")
    file.write_bytes(edited := ORIGINAL.replace(b"Fahrenheit", b"Kelvin"))
    done = evolve("--review", "--yes")
    assert "stale" in done.stderr and done.exit_code == 1 and file.read_bytes() == edited
    (file.parent / ".evolution/proposal.md").write_text("```json\n{\n```")
    assert "malformed" in evolve("--review", "--yes").stderr and file.read_bytes() == edited


async def test_a_crash_or_a_racing_edit_leaves_a_whole_skill(file, chat, monkeypatch):
    evolution = chat.engine.skill_work.evolution
    proposes(chat.model, RISKY)
    await evolution.analyse(skill := await evolution.skill("forecast"))
    review = evolution.review(skill)
    with monkeypatch.context() as patch, pytest.raises(OSError):
        write = history.write_atomically
        patch.setattr(
            history,
            "write_atomically",
            lambda path, data: write(path / "x" if path == file else path, data),
        )
        await evolution.approve(review)
    assert file.read_bytes() == ORIGINAL
    file.write_bytes(ORIGINAL + b"More.")
    with pytest.raises(OctituiError, match="changed meanwhile"):
        await evolution.approve(review)


async def test_remote_thumbs_and_read_only_skills_do_not_evolve_and_an_idle_one_is_due(file, chat):
    for _ in range(3):
        await chat.engine.skills.rate("forecast", False, source="gateway")
        await chat.engine.skills.rate("qr-code", False)
    assert await chat.engine.skill_work.evolve() == [] and not (file.parent / ".evolution").exists()
    (file.parent / ".evolution").mkdir()
    old = {"type": "invocation", "success": True, "ts": time.time() - 31 * 86400}
    (file.parent / ".evolution/signals.jsonl").write_text(json.dumps(old) + '\n{"type": "inv')
    skill = await asyncio.to_thread(chat.engine.skills.find, "forecast")
    assert chat.engine.skill_work.evolution.status(skill).due == "unused for 31 days"


def test_while_off_it_writes_and_says_nothing(file, home, model):
    (home / "config.yaml").write_text("")
    proposes(model, SAFE)
    for _ in range(3):
        said = (
            cli("run", "-m", MODEL, "/use forecast Oslo").output + cli("run", "-c", "/bad").output
        )
        assert "evol" not in said.lower()
    assert evolve("--propose", "forecast").exit_code == 2 and evolve().stdout == ""
    assert [path.name for path in file.parent.iterdir()] == [
        "SKILL.md"
    ] and file.read_bytes() == ORIGINAL
