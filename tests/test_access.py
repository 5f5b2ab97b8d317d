"""Sessions that a hook, a channel or a remote caller starts."""

import socket

import pytest

from octitui.agent.access import Access, own_folders
from octitui.config.rules import Rule
from octitui.errors import SetupError
from octitui.processes.listening import listening
from tests.helpers import Chat, call, on, until

WRITE = call("write_file", path="a.txt", content="hi")


def guest(engine, model, *allow, **options):
    session = engine.new_session()
    folder = own_folders(engine.config.paths) / "guest"
    session.access = Access("hook guest", folder, allow=tuple(map(Rule, allow)), **options)
    return Chat(engine, session, model)


async def test_the_users_yes_mode_and_allow_rules_do_not_count(open_chat, model):
    chat = await open_chat(yes=True, attended=True)
    chat.configure("permissions: {mode: accept-edits, allow: [write_file]}")
    [step] = await guest(chat.engine, model).use(WRITE)
    assert step.status == "denied"
    assert "allow list of hook guest: write_file" in step.output


async def test_it_works_in_its_own_folder_under_the_users_deny_rules(chat, model, workspace, home):
    chat.configure('permissions: {deny: ["write_file(*.pem)"]}')
    (workspace / "mine.txt").write_text("private")
    other = guest(chat.engine, model, "write_file")
    steps = await other.use(
        WRITE,
        call("write_file", path="key.pem", content="x"),
        call("read_file", path=str(workspace / "mine.txt")),
        call("write_file", path="../../config.yaml", content="x"),
        call("list_dir", path=str(home / "outputs")),
    )
    assert [step.status for step in steps] == ["ok", *["denied"] * 4]
    assert (home / "workspaces/guest/a.txt").read_text() == "hi"
    version = steps[0].result.versions["a.txt"][1]
    assert await chat.engine.gate.snapshots.of(other.state).content(version) == b"hi"


async def test_a_cap_ends_it_even_while_the_user_is_there(open_chat, model):
    chat = await open_chat(attended=True)
    chat.configure("limits: {root: {calls: 1}}")
    other = guest(chat.engine, model)
    await other.use(call("list_dir"))
    assert other.state.turns[-1].status == "budget"


async def test_its_limits_stay_when_the_user_opens_it(chat, model):
    other = guest(chat.engine, model)
    await other.say()
    opened = Chat(chat.engine, await chat.engine.open_session(other.session.id), model)
    assert opened.session.access.workspace == other.session.access.workspace
    assert (await opened.use(WRITE))[0].status == "denied"


async def test_the_pane_holds_inspects_and_stops_it(open_app, model):
    model.rules += [on("job", call("list_dir"), call("glob", pattern="*"))]
    async with open_app() as app:
        await app.send("/break tool list_dir")
        other = guest(app.app.engine, model)
        other.start("a job")
        await app.sees("hook guest: general n1 is paused before list_dir")
        await app.send("/swarm")
        await app.sees(f"Steps of general {other.session.id[-4:]}/n1")
        await app.press("tab", "s")
        await app.sees("paused before glob")
        await app.press("x")
        await until(lambda: not other.session.busy)
        assert other.state.turns[-1].status == "cancelled"


async def test_the_card_answers_for_a_chat_channel(open_app, model, home):
    model.rules += [on("job", WRITE)]
    async with open_app() as app:
        other = guest(app.app.engine, model, attended=True)
        other.start("a job")
        await app.sees("hook guest: general n1 asks to use write_file")
        await app.press("ctrl+g")
        await until(lambda: not other.session.busy)
        assert (home / "workspaces/guest/a.txt").exists()
        assert not app.app.engine.config.settings.permissions.allow


async def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(SetupError, match=f"Port {port} is in use.*Pick another"):
            async with listening(lambda *_: None, "127.0.0.1", port, "Pick another."):
                pass
