import asyncio
from pathlib import Path

import pytest
from textual import events

from octitui.tui.actions import ACTIONS
from octitui.tui.text.blocks import Block
from tests.helpers import call, on, spawn, until

THEMES = Path(__file__).parent.parent / "themes"
NUMBERED = "".join(f"paragraph {n}.\n\n" for n in range(400))


async def test_a_paste_is_one_draft(open_app, model):
    async with open_app() as app:
        app.app.post_message(events.Paste("one\r\ntwo\r\nthree\r\n"))
        await app.sees("three")
        assert (app.draft, model.requests) == ("one\ntwo\nthree\n", [])
        await app.ask("")
        assert model.requests[0]["user"] == "one\ntwo\nthree"


LOG = "".join(f"line {n} of the log\n" for n in range(1000))
LABEL = "[paste 1: 1,000 lines]"


async def test_a_long_paste_is_a_label_that_is_sent_and_recalled_whole(open_app, model):
    async with open_app() as app:
        await app.press(*"why? ")
        app.app.post_message(events.Paste(LOG.replace("\n", "\r\n")))
        await app.sees(f"why? {LABEL}")
        await app.sees("^o unfolds the paste")
        await app.ask("")
        assert model.requests[0]["user"] == f"why? {LOG.strip()}"
        await app.press("up")
        assert app.draft == f"why? {LABEL}"
        await app.press("backspace")
        assert app.draft == "why? "
        await app.press("ctrl+z", "ctrl+o")
        assert app.draft == f"why? {LOG.strip()}"


async def test_a_long_paste_outlasts_the_app(open_app, model):
    async with open_app() as app:
        app.app.post_message(events.Paste(LOG))
        await app.sees(LABEL)
    await app.app.engine.journal.commit()
    async with open_app() as app:
        await until(lambda: app.app.desk.prompt.past)
        await app.press("up")
        await app.sees(LABEL)
        await app.ask("")
        assert model.requests[0]["user"] == LOG.strip()


async def test_keys_in_one_burst_apply_in_order(open_app, model):
    async with open_app() as app:
        app.burst(
            ["lisxx"],
            "backspace",
            "backspace",
            ["t"],
            "ctrl+j",
            ["b"],
            "left",
            ["a"],
            "enter",
            ["next"],
        )
        await until(lambda: model.requests and app.draft == "next")
        assert model.requests[0]["user"] == "list\nab"


async def test_the_new_line_key_is_in_the_help_and_can_be_rebound(open_app, home):
    (home / "config.yaml").write_text("keys: {newline: Ctrl+O, qiut: f9}")
    async with open_app((80, 24)) as app:
        await app.sees('Did you mean "quit"?')
        await app.sees("^o new line")
        await app.press("a", "ctrl+o", "b", "f1")
        assert app.draft == "a\nb"
        await app.sees("Enter sends")
        await app.press("pagedown")
        await app.sees("/newline")


@pytest.mark.parametrize("odd", ["[/]", "[/var/log]", "[id=7,ok=1]", "[bold]x[/"])
async def test_outside_text_is_never_markup(open_app, model, odd):
    model.rules += [
        on("child", call(odd), call("shell", command=f"echo '{odd}'")),
        on("work", spawn("qa", f"child {odd}")),
        {"text": f"said {odd}"},
    ]
    async with open_app() as app:
        await app.send(f"work {odd}")
        await app.sees(f"echo '{odd}'")
        await app.press("ctrl+y")
        await app.sees(f"   said {odd}")
        await app.press("ctrl+o")
        await app.sees(f"Task: child {odd}")
        await app.press("ctrl+r")
        await app.sees(f"│ ❯ work {odd}")


async def test_shrinking_to_almost_nothing_and_back(open_app, model):
    model.rules.append({"text": NUMBERED + "THE END", "rate": 800})
    async with open_app() as app:
        await app.send("work")
        app.app.post_message(events.Paste("日本語 👩‍💻"))
        await app.sees("paragraph")
        for size in ((6, 4), (1, 1), (120, 40)):
            await app.pilot.resize_terminal(*size)
            await asyncio.sleep(0.2)
        await app.sees("THE END")
        assert app.draft == "日本語 👩‍💻"
        assert "╭ Swarm" in app.screen()
        assert app.rows()[-4] == "╭" + "─" * 118 + "╮"


async def test_a_long_chat_draws_only_what_is_in_view(chat, open_app, monkeypatch):
    for number in range(1000):
        await chat.say(f"job {number}")
    drawn, lines = [], Block.lines
    monkeypatch.setattr(Block, "lines", lambda *a: drawn.append(a) or lines(*a))
    async with open_app(session=chat.session.id) as app:
        await app.sees("job 999")
        assert 0 < len(drawn) < 100
        drawn.clear()
        app.app.post_message(events.AppBlur())
        app.app.post_message(events.AppFocus())
        await app.press("a", "b")
        assert (app.draft, drawn) == ("ab", [])
        await until(lambda: app.app._frames._timer is None)  # nothing ticks while idle
        await app.press("ctrl+home")
        await app.sees("job 0")


async def test_the_view_stays_put_while_a_reply_streams(open_app, model):
    model.rules.append({"text": NUMBERED + "THE END", "rate": 400})
    async with open_app((80, 24)) as app:
        await app.send("work")
        await until(lambda: app.state.turns and "paragraph 60." in app.state.turns[0].output)
        await app.press("pageup", "pageup", "pageup")
        held, length = [row[:70] for row in app.rows()[1:19]], len(app.state.turns[0].output)
        await until(lambda: len(app.state.turns[0].output) > length + 500)
        assert [row[:70] for row in app.rows()[1:19]] == held
        await app.press("ctrl+end")
        await app.sees("THE END")


async def test_typing_never_answers_an_approval(open_app, model, workspace):
    model.rules.append(on("work", call("write_file", path="a.py", content="x = 1\n")))
    async with open_app((80, 24)) as app:
        await app.send("work")
        app.burst(["yes a"])
        await app.sees("general n1 asks to use write_file")
        await app.sees("+ x = 1")
        app.burst(["nd also"])
        await until(lambda: app.draft == "yes and also")
        await app.press("enter")
        await app.sees("queued  yes and also")
        assert app.state.asking and not (workspace / "a.py").exists()
        await app.click("allow once")
        await until(lambda: not app.app.session.busy)
        assert (workspace / "a.py").exists()
        assert model.requests[-1]["last"] == "yes and also"


async def test_each_card_shows_its_own_command(open_app, model):
    commands = ["sleep 0.4", "echo second"]
    model.rules.append(on("work", *(call("shell", command=command) for command in commands)))
    async with open_app() as app:
        await app.send("work")
        for command in commands:
            await app.sees(f"│  {command}")
            await app.press("ctrl+y")


async def test_a_long_command_can_be_read_to_its_end_before_approving(open_app, model):
    model.rules.append(on("work", call("shell", command="true\n" * 15 + "echo \x1b[8m hidden")))
    async with open_app((80, 24)) as app:
        await app.send("work")
        await app.sees("there is more")
        await app.press("pagedown", "pagedown")
        await app.sees("echo ␛[8m hidden")


async def test_one_key_cycles_the_modes_and_frees_a_waiting_edit(open_app, model, workspace):
    model.rules.append(on("work", call("write_file", path="a", content="")))
    async with open_app() as app:
        await app.send("work")
        await app.sees("asks to use write_file")
        await app.press("shift+tab")
        await app.sees("accept edits")
        await until((workspace / "a").exists)
        await app.press("shift+tab")
        await app.sees("plan: read only")


async def test_the_tree_is_live_stops_one_agent_and_is_the_same_after_a_restart(open_app, model):
    model.rules += [
        on("slow", text="word " * 999, rate=20),
        on(
            "work",
            spawn("qa", "slow", parallelGroup="g"),
            spawn("review", "quick", parallelGroup="g"),
        ),
    ]
    async with open_app() as app:
        await app.send("work")
        await app.sees("├ ● qa")
        await app.sees("╰ ✓ review")
        await app.press("ctrl+t", "down", "x", "escape")
        await app.sees("✓ general")
        await app.sees("├ ■ qa")
        await until(lambda: "esc stop" not in app.screen())
        before, session = app.rows()[1:], app.app.session.id
    async with open_app(session=session) as app:
        await app.sees("├ ■ qa")
        assert app.rows()[1:] == before


async def test_a_failure_gives_one_message_and_hands_the_text_back(open_app, model):
    model.rules.append({"status": 401})
    async with open_app() as app:
        await app.ask("my careful message")
        await app.sees("refused the key")
        await until(lambda: app.draft == "my careful message")
        assert app.screen().count("✗ OpenAI refused the key") == 1
        await app.press("ctrl+c")
        await app.ask("something else")
        assert "careful" not in str(model.requests[-1]["body"])


async def test_recalling_a_message_loses_no_draft(open_app):
    async with open_app() as app:
        await app.ask("old")
        app.burst(["draft"], "up", ["er"], "down", "up")
        await until(lambda: app.draft == "older")
        await app.ask("")
        assert app.draft == "draft"


async def test_an_empty_prompt_survives_the_smallest_window(open_app):
    async with open_app() as app:
        for size in ((3, 24), (1, 1), (80, 24)):
            await app.pilot.resize_terminal(*size)
            await app.pilot.pause(0.1)
        await app.sees("for commands")


async def test_retries_are_visible_and_their_text_is_not_shown_twice(open_app, model):
    model.rules += [
        {"times": 1, "text": "first try\n\n" * 9, "rate": 100, "drop_after": 20},
        {"times": 1, "status": 429, "headers": {"Retry-After": "1"}},
        {"text": "second try"},
    ]
    async with open_app() as app:
        await app.send("work")
        await app.sees("retry 2 in 1s")
        await app.sees("second try")
        assert "first try" not in app.screen()


async def test_escape_stops_the_turn_and_returns_what_was_queued(open_app, model):
    model.rules.append({"text": "word " * 999, "rate": 50})
    async with open_app() as app:
        await app.send("work")
        await app.sees("word")
        await app.send("and more")
        await app.send("!ls")
        await app.sees("queued  !ls")
        await app.press("escape")
        await app.sees("Stopped")
        await until(lambda: app.draft == "and more\n!ls")
        assert len(model.requests) == 1


async def test_completion_history_and_unknown_commands(open_app, model, workspace):
    (workspace / "src").mkdir()
    (workspace / "src/parser.py").write_text("the parser's text")
    async with open_app() as app:
        app.burst(["read @pars"])
        await app.sees("@src/parser.py")
        await app.press("tab")
        await app.ask("")
        assert "the parser's text" in model.requests[0]["user"]
        await app.ask("/var/log is full")
        await app.send("/rol")
        await app.sees("Write and debug code")
        await app.send("/sesions")
        await app.sees('Did you mean "sessions"?')
        assert app.draft == "/sesions"
    async with open_app() as app:
        await until(lambda: app.app.desk.prompt.past)
        await app.press("up", "up", "up")
        assert app.draft == "/var/log is full"


async def test_the_picker_searches_what_was_said(chat, open_chat, open_app):
    chat.model.rules.append({"user": "birds", "text": "the pelican"})
    await chat.say("list birds")
    await (await open_chat()).say("list fish")
    async with open_app() as app:
        await app.press("ctrl+r")
        await app.sees("list fish")
        app.burst(["PELIC"], "enter")
        await until(lambda: app.app.session.id == chat.session.id)
        await app.sees("the pelican")


async def test_selecting_copies_the_source(open_app, model):
    model.rules.append({"text": "Some **bold** words\n\n```python\nfirst = 1\nsecond = 2\n```"})
    async with open_app() as app:
        await app.ask()
        await app.sees("second = 2")

        async def drag(start, end):
            (x, y) = app.find(end)
            await app.pilot.mouse_down(offset=app.find(start))
            await app.pilot.hover(offset=(x + len(end) - 1, y))
            await app.pilot.mouse_up(offset=(x + len(end) - 1, y))
            return app.app.clipboard

        assert await drag("Some", "words") == "Some **bold** words"
        assert await drag("first", "second") == "first = 1\nsecond"


async def test_themes_reload_as_they_are_saved(open_app, home):
    mine, shore = home / "themes/mine.yaml", (THEMES / "shore.yaml").read_text()
    mine.write_text(shore)
    async with open_app() as app:
        await app.send("/theme mine")
        await until(lambda: app.app.screen.styles.background.hex == "#FAF6EE")
        mine.write_text(shore.replace("faf6ee", "ffeedd"))
        await until(lambda: app.app.screen.styles.background.hex == "#FFEEDD")
        mine.write_text(shore.replace("#faf6ee", "reddish"))
        await app.sees("not a colour")
        assert app.app.palette.theme.background == "#FFEEDD"


async def test_first_run_returns_to_the_choice_after_a_failed_download(
    open_app, monkeypatch, tmp_path, model
):
    monkeypatch.setenv("HF_ENDPOINT", "http://127.0.0.1:9")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    async with open_app((80, 24), name=None) as app:
        await app.click("Qwen3.5 4B")
        await app.sees("This downloads 2.7 GB")
        await app.press("enter")
        await app.sees("Cannot start", 60)
        await app.click("Found OPENAI_API_KEY")
        await app.sees("now serves the lanes")
        await app.ask()
        assert model.requests[0]["body"]["model"] == "gpt-6.2-sol"


async def test_every_command_runs_in_an_empty_chat(open_app, home):
    async with open_app((80, 24)) as app:
        for name in ACTIONS.keys() - {"quit"}:
            await app.app.action_do(name)
            await app.pilot.pause(0.03)
            while len(app.app.screen_stack) > 1:
                await app.press("escape")
        assert app.app.is_running
    assert not (home / "errors.log").exists()


async def test_the_prompt_is_redrawn_for_a_new_theme_and_after_a_click_beside_it(open_app):
    def colours():
        row = app.app.screen._compositor.render_strips()[app.app.desk.prompt.region.y + 1]
        return {segment.style.bgcolor.name.lower() for segment in row if segment.style.bgcolor}

    async with open_app() as app:
        assert "#faf6ee" not in colours()
        await app.send("/theme shore")
        await until(lambda: "#faf6ee" in colours() and len(colours()) == 2)  # and the cursor's
        await app.pilot.click(offset=(app.app.desk.chat.side_tree.region.x - 1, 10))
        await app.press("h", "i")
        await app.sees("│ hi")


async def test_the_prompt_is_painted_empty_even_if_nothing_else_changes(open_app, model):
    model.rules.append({"calls": [call("shell", command="touch x")]})
    async with open_app(size=(80, 24)) as app:  # no spinner and no clock
        await app.send("do the work")
        await app.sees("1 approval")
        for _ in range(4):  # the chat shows the last three that wait, so the fourth changes nothing
            app.burst(["and more"])
            await app.sees("│ and more")
            painted = []
            app.app.post_display_hook = lambda painted=painted: painted.append(app.screen())
            app.burst("enter")
            await until(lambda painted=painted: painted and "│ Message, /" in painted[-1])


async def test_a_message_sent_just_as_a_turn_ends_is_not_handed_back(open_app, model):
    model.rules.append({"times": 1, "wait": 0.5, "text": "Done."})
    async with open_app() as app:
        await app.send("do the work")
        await until(lambda: model.requests)
        app.app.session.turn.add_done_callback(lambda _: app.app.send("and the next"))
        await until(lambda: len(model.requests) == 2 or app.draft)
        assert (app.draft, model.requests[-1]["user"]) == ("", "and the next")
