"""The Skills pane, by real keys."""
# ruff: noqa: F811  the fixtures are imported

import json

import skills_ref

from tests.helpers import call, until
from tests.skill_helpers import minilm, sent_text, skills, web, write_skill  # noqa: F401
from tests.test_skill_evolution import ORIGINAL, RISKY, file, proposes  # noqa: F401
from tests.test_skill_installs import hub  # noqa: F401

REQUEST = "how long is this essay?"


async def test_a_skill_is_made_mended_run_in_docker_and_used_with_no_restart(
    open_app, model, skills, minilm, sandbox_image
):
    write_skill(skills, "essay-grader", "Grades a school essay.")
    async with open_app() as app:
        await app.press("f4")
        await app.sees("essay-grader")
        await app.press("n")
        await app.sees("New skill")
        await app.press(*"tally", "enter", *"Tool", "enter", "space", "enter")
        await app.sees("tally · SKILL.md")
        await app.press("ctrl+r", "plus")
        await app.send(REQUEST)
        await app.sees("goes to essay-grader")
        await app.press("e", "down", "down", "end")
        app.burst([" that counts the words of an essay, to say how long it is."])
        await app.sees("#1 at")
        assert "counts" not in (skills / "tally/SKILL.md").read_text() and not model.requests
        await app.press("ctrl+s")
        await app.sees("Saved SKILL.md")
        await app.press("ctrl+r", "t")
        await app.send("run.py one two three")
        await app.sees("Saved 3 words in result.txt", 60)
        await app.sees("result.txt  13B")
        run = call("run_skill_script", skill="tally", script="run.py", args=["a b"])
        model.rules += [
            {"role": "user", "system": "tally: Tool that counts", "calls": [run]},
            {"last": "Saved 2 words", "text": "Two words."},
        ]
        await app.press("f3")
        await app.ask(REQUEST)
        await app.sees("Two words.")
        await app.press("ctrl+up")
        await app.sees("tally now has 3.1 stars")
    assert skills_ref.validate(skills / "tally") == []


async def test_the_list_searches_switches_pins_and_assigns_on_a_small_screen(
    open_app, skills, home
):
    write_skill(skills, "zebra", "Stripes [/] here.")
    async with open_app(size=(80, 24)) as app:
        await app.press("f4")
        await app.sees("commit-message")
        app.burst("f", ["stripes"], "enter")
        await app.sees("─ zebra ─")
        assert "Stripes [/]" in app.screen() and "● commit-message" not in app.screen()
        await app.press("p")
        await app.sees("zebra  pinned")
        await app.press("a")
        await app.sees("Give zebra to a role")
        await app.send("writing")
        await app.sees("writing role now has zebra")
        await app.press("space")
        await app.sees("○ zebra")
    assert (
        home / "config.yaml"
    ).read_text().split() == "skills: roles: writing: - zebra off: - zebra".split()  # noqa: SIM905


async def test_the_unsaved_draft_is_linted_and_tested_and_a_miss_opens_in_the_debugger(
    open_app, model, skills, minilm
):
    cases = {"evals": [{"prompt": "Greet", "scorers": [{"kind": "contains", "value": "Ahoy"}]}]}
    write_skill(skills, "greet", files={"evals/evals.json": cases})
    async with open_app() as app:
        await app.send("/skill-edit greet")
        await app.sees("greet · SKILL.md")
        app.burst(*["down"] * 6, ["See `references/none.md`."])
        await app.sees("has no file references/none.md")
        await app.press("ctrl+r", "r")
        await app.sees("Runs of each")
        await app.press("ctrl+s")
        await app.sees("0 pass, 3 miss, 0 error")
        await until(lambda: not app.app.desk.shown.workbench.testing)
        assert sum("references/none.md" in sent_text(request) for request in model.requests) == 3
        await app.press("enter")
        await app.sees("Not met")
        assert app.app.desk.shown_swarm.chosen.status == "contract_failed"


async def test_a_skill_comes_from_a_paste_from_the_chat_and_from_clawhub(
    open_app, model, skills, hub, minilm
):
    hub.publish("sky")
    hub.on("GET /base/api/v1/skills", {"items": []})
    hub.on("GET /base/api/v1/search", {"results": [{"slug": "sky", "summary": "Clouds [/]"}]})
    model.rules.append(
        {
            "system": "Turn this chat",
            "user": "tidy up",
            "text": "```markdown\n# Tidy\n\nTidies: all.\n```",
        }
    )
    async with open_app() as app:
        await app.ask("tidy up")
        for start, text in ((["left"], ""), (["left", "left"], "# Pasted notes")):
            await app.app.action_do("skill-new")
            await app.sees("New skill")
            await app.press("enter", "enter", *start, "enter")
            await app.sees("^s save")
            app.burst([text], "ctrl+s")
            await app.sees(f"{'pasted-notes' if text else 'tidy'} · SKILL.md")
        await app.press("escape", "h")
        await app.sees("Nothing found")
        await app.press("s")
        await app.sees("Clouds [/]")
        await app.press("enter")
        await app.sees("scripts/go.sh")
        assert not (skills / "sky").exists()
        await app.press("ctrl+y")
        await app.sees("sky needs a key")
    assert [skills_ref.validate(skills / name) for name in ("tidy", "pasted-notes")] == [[], []]
    assert json.loads((skills / "sky/.clawhub/origin.json").read_text())["slug"] == "sky"


async def test_a_change_is_reviewed_as_a_diff_and_rolled_back(open_app, model, file):
    proposes(model, RISKY)
    async with open_app() as app:
        await app.send("/evolve forecast")
        await app.click("analyse it now")
        await app.sees("Answer in Celsius.")
        await app.press("ctrl+y")
        await app.sees("Applied.")
        assert b"Celsius" in file.read_bytes()
        await app.send("/evolve forecast")
        await app.click("Go back to 0")
        await app.sees("Roll back forecast?")
        await app.press("ctrl+y")
        await until(lambda: file.read_bytes() == ORIGINAL)
