import base64
import itertools
import json
import subprocess

import pytest

from octitui.errors import SetupError
from octitui.swarm.casual import is_casual
from tests.helpers import MODEL, call, octitui, on, spawn

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)
PDF = b"""%PDF-1.1
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj
2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 99]/Contents 4 0 R
/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>endobj
4 0 obj<</Length 40>>stream
BT /F 12 Tf 9 9 Td (Total due: 42) Tj ET
endstream endobj
trailer<</Root 1 0 R>>"""


@pytest.mark.parametrize(
    "text",
    [
        "hi",
        "Hello there!",
        "thanks, bye",
        "Thank you so much.",
        "What is the capital of Peru?",
        "what's 12 x 12",
    ],
)
def test_small_talk(text):
    assert is_casual(text)


@pytest.mark.parametrize(
    "text",
    [
        *(
            "hi, fix the tests",
            "thanks, now commit",
            "hi ./a.py",
            "hello https://a.example",
            "hi `ls`",
        ),
        *("what can you do", "yes", "ok", "Who wrote README?", "What is the capital of this?"),
        *("what is the currency in prices.csv", "how many files are in a folder"),
    ],
)
def test_not_small_talk(text):
    assert not is_casual(text)


async def test_small_talk_is_one_call_with_persona_and_history_but_no_tools(chat):
    await chat.use(call("list_dir"))
    await chat.say("thanks!")
    request = chat.model.requests[-1]
    assert (request["tools"], len(chat.model.requests)) == ([], 3)
    assert "Octipus" in request["system"]
    assert [m["content"] for m in request["body"]["messages"][1:]] == [
        "do the work",
        "ok",
        "thanks!",
    ]


async def test_layers_come_in_order_stay_the_same_and_children_get_no_persona(chat, workspace):
    (workspace / "agents.md").write_bytes(b"\xef\xbb\xbfUse tabs.\r\n")
    await chat.use(spawn("qa", "child"))
    await chat.say()
    first, child, _, later = chat.model.requests
    marks = [
        "outrank",
        "You are Octipus",
        "everyday work",
        "- security:",
        "Use tabs.",
        "Working folder",
    ]
    assert sorted(marks, key=first["system"].index) == marks
    assert (later["system"], later["body"]["tools"]) == (first["system"], first["body"]["tools"])
    assert "Octipus" not in child["system"] and "Use tabs." in child["system"]
    assert "create_pipeline" not in child["tools"]


async def test_each_request_begins_with_the_bytes_of_the_one_before(chat, open_chat):
    await chat.use(call("write_file", path="a.txt", content="a"), call("list_dir"))
    await chat.use(call("tasks__create", title="Buy tea"), call("shell", command="true"))
    await (await open_chat(session=chat.session.id)).say("go on with the work")
    bodies = [each["body"] for each in chat.model.requests]
    texts = [json.dumps([body["tools"], *body["messages"]]).removesuffix("]") for body in bodies]
    assert len(texts) == 5
    assert all(later.startswith(earlier) for earlier, later in itertools.pairwise(texts))


async def test_agents_md_cannot_link_to_a_file_elsewhere(chat, workspace, tmp_path):
    (tmp_path / "private").write_text("my diary")
    (workspace / "AGENTS.md").symlink_to(tmp_path / "private")
    await chat.say()
    assert "my diary" not in chat.model.requests[0]["system"]


async def test_the_persona_is_changed_by_commands_and_persists(chat, open_chat):
    assert len((await chat.command("/persona list")).splitlines()) == 6
    for words in ("name Inky", "say I use fish", "tone playful", "use Mentor"):
        await chat.command(f"/persona {words}")
    later = await open_chat()
    assert (await later.command("/persona")).startswith("Inky · mentor · tone professional")
    await later.say()
    assert all(
        text in chat.model.requests[0]["system"] for text in ("Inky", "I use fish", "patient")
    )
    with pytest.raises(SetupError, match="Use one of: dry"):
        await later.command("/persona tone loud")
    await later.command("/persona off")
    await later.say()
    assert "octopus" not in chat.model.requests[1]["system"]
    assert (
        await later.command("/persona reset")
    ) == "Octipus · octipus · tone dry · narration minimal"


@pytest.mark.parametrize(("level", "lines"), [("off", 0), ("minimal", 3), ("chatty", 5)])
async def test_narration_costs_no_call(chat, level, lines):
    await chat.command(f"/persona narration {level}")
    chat.model.rules.append(on("fails", status=400))
    await chat.use(
        spawn("qa", "one"),
        spawn("qa", "two", parallelGroup="g"),
        spawn("ai", "fails", parallelGroup="g"),
    )
    assert (len(chat.notices), len(chat.model.requests)) == (lines, 5)
    assert not lines or {"One arm leaves for qa work.", "Octipus dispatches 2 arms."} <= set(
        chat.notices
    )


async def test_a_users_role_is_offered_and_held_to_its_tools(open_chat, home, model, workspace):
    (home / "roles/poet.md").write_text(
        "---\ndescription: Rhymes.\ntools: read_file, grep\n---\nRhyme."
    )
    (home / "roles/broken.md").write_text("---\ndescription: x\nlane: fast\n---\nText.")
    model.rules.append(on("child", call("shell", command="touch x"), call("grep", pattern="a")))
    chat = await open_chat(yes=True)
    assert (await chat.delegate("poet"))["receipt"]["toolErrors"] == 1
    assert "- poet: Rhymes." in model.requests[0]["system"]
    assert not (workspace / "x").exists()
    assert "broken.md:3: " in chat.engine.problems[0]


@pytest.mark.parametrize("name", ["openai/gpt-4.1", "anthropic/claude-sonnet-5-5"])
async def test_images_and_pdfs_reach_the_model(open_chat, model, workspace, name):
    (workspace / "shot.JPG").write_bytes(PNG)
    (workspace / "bill.pdf").write_bytes(PDF)
    assert (await (await open_chat(name)).say("compare @shot.JPG and @bill.pdf")).status == "ok"
    image, pdf, _ = map(str, model.requests[0]["body"]["messages"][-1]["content"])
    assert "image/png" in image and base64.b64encode(PNG).decode() in image
    assert "application/pdf" in pdf and base64.b64encode(PDF).decode() in pdf


def test_other_models_get_a_pdfs_text_and_run_can_attach_from_anywhere(model, tmp_path):
    (tmp_path / "bill.pdf").write_bytes(PDF)
    assert octitui("run", "-m", MODEL, "-a", "../bill.pdf", "how much?").returncode == 0
    assert "Total due: 42" in model.requests[0]["user"]


async def test_a_bad_attachment_is_refused_and_a_rejected_one_spoils_no_later_turn(chat, workspace):
    for name, data, cause in (("a.png", b"text", "not a PNG"), ("b.pdf", b"%PDF-1.4 x", "damaged")):
        (workspace / name).write_bytes(data)
        with pytest.raises(SetupError, match=cause):
            await chat.say(f"see @{name}")
    (workspace / "c.png").write_bytes(PNG)
    chat.model.rules.append({"times": 1, "status": 400})
    await chat.say("see @c.png")
    await chat.say("never mind")
    assert "image_url" not in str(chat.model.requests[-1]["body"])


async def test_a_shell_command_needs_no_approval_and_the_model_sees_it(open_app, model):
    async with open_app() as app:
        await app.ask("!echo from $((40 + 2))")
        await app.sees("from 42")
        assert not model.requests
        await app.ask()
        assert "from 42" in model.requests[0]["body"]["messages"][1]["content"]


def test_commands_work_through_run_but_never_from_stdin(model, workspace):
    assert octitui("run", "!echo typed").stdout.startswith("typed\n")
    assert "/persona" in octitui("run", "/help").stdout
    assert octitui("run", "/lanes").returncode == 2
    octitui("run", "-m", MODEL, "-", input="!touch x")
    assert not (workspace / "x").exists()


async def test_changes_and_export(chat, workspace):
    await chat.use(call("write_file", path="a b.py", content="one\n"))
    assert "+one" in await chat.command("/changes")
    identity = "-c user.name=t -c user.email=t@example.com"
    subprocess.run(
        f"git init -q && git add . && git {identity} commit -qm x", shell=True, check=True
    )
    assert await chat.command("/changes") == "Nothing has changed."
    (workspace / "a b.py").write_text("two\n")
    (workspace / "new.txt").write_text("three\n")
    assert {"-one", "+two", "+three"} <= set((await chat.command("/changes")).splitlines())
    assert "three" not in await chat.command("/changes a b.py")

    await chat.command("/export chat.md")
    assert "> do the work" in (text := (workspace / "chat.md").read_text()) and "```diff" in text
    with pytest.raises(Exception, match="exists, and is untouched"):
        await chat.command("/export new.txt")
