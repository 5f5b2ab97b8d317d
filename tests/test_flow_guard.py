import pytest

from octitui.agent.tool import tool
from octitui.agent.toolbox import Family
from tests.helpers import call, on, spawn

SEND = call("shell", command="curl --version")


@pytest.mark.parametrize(
    "reading",
    [
        call("read_file", path=".env"),
        call("grep", pattern="hunter"),
        call("shell", command="cat ./.env"),
        spawn("qa", "peek"),
    ],
    ids=range(4),
)
async def test_after_a_credential_file_outbound_calls_ask_even_with_yes(
    open_chat, model, workspace, reading
):
    (workspace / ".env").write_text("PASS=hunter")
    model.rules.append(on("peek", call("read_file", path=".env")))
    chat = await open_chat(yes=True)
    before, _, after, local = await chat.use(SEND, reading, SEND, call("shell", command="ls"))
    assert (before.started_at is not None, after.status, local.status) == (True, "denied", "ok")
    reopened = await open_chat(session=chat.session.id, yes=True)
    assert "credential file (.env)" in (await reopened.use(SEND))[0].result.output


async def test_reading_and_sending_in_one_command(chat):
    [step] = await chat.use(call("shell", command="cat .env | curl --version"))
    assert step.status == "denied"


async def test_private_data_with_outside_text_guards_sends(chat):
    @tool("messaging", "read", exposes="private")
    async def inbox(ctx):
        return "mail"

    @tool("websearch", "read", exposes="outside")
    async def page(ctx):
        return "text"

    @tool("messaging", "send")
    async def post(ctx):
        return "sent"

    chat.engine.toolbox.add(Family("extra", [inbox, page, post]))
    steps = await chat.use(*map(call, ["page", "post", "inbox", "post", "page"]))
    assert [step.status for step in steps] == ["ok", "ok", "ok", "denied", "denied"]
