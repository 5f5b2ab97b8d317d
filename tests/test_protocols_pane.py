"""Protocols in the app, with real keys."""

import base64
import io

from PIL import Image

from tests.helpers import call, until
from tests.protocol_kit import ANSWER, ASK, ORDERS, TEXT, write_protocol


async def test_create_edit_and_chat_without_a_restart(open_app, model, home):
    async with open_app(size=(100, 30)) as app:
        await app.press("f10")
        await app.sees("release-notes")
        await app.press("n")
        await app.sees("New protocol")
        await app.send("tea-shop")
        await app.sees("USER_MESSAGE")
        await app.send("agnet: 1")
        await app.sees('Did you mean "agent"?')
        await app.press("escape", "enter")
        await app.sees("Chat with tea-shop")
        await app.ask("first")
        await app.sees("✓ Answer")

        system = home / "protocols/tea-shop/prompts/system.md"
        system.write_text("You sell tea.")
        await app.sees("tea-shop is reloaded")
        system.write_text("Fine\n{{#if}}")
        await app.sees("the last good version runs")
        await app.ask("second")
    assert [each["content"] for each in model.requests[-1]["body"]["messages"]] == [
        "You sell tea.",
        "first",
        "ok",
        "second",
    ]


async def test_a_save_never_overwrites_a_change_on_disk_unasked(open_app):
    path = write_protocol() / "protocol.yaml"
    path.write_bytes(original := b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    async with open_app() as app:
        await app.send("/protocol shop")
        await app.sees("Type a message")
        await app.press("f10")
        await app.sees("triggers:")
        app.burst("tab", "e", ["# mine"], "enter")
        await app.sees("protocol.yaml · unsaved")
        await app.press("ctrl+q")
        await app.sees("is unsaved")
        path.write_bytes(original + b"# theirs\r\n")
        await app.sees("has changed on disk")
        await app.press("ctrl+s")
        await app.sees("Decide later")
        assert path.read_bytes().endswith(b"# theirs\r\n")
        await app.press("down", "enter")
        await until(lambda: path.read_bytes() == original[:3] + b"# mine\r\n" + original[3:])


async def test_forms_values_and_a_result_typed_by_the_user(open_app, model):
    inputs = {"NO": {"type": "integer"}, "RUSH": {"type": "boolean", "optional": True}}
    look = {
        "block": "tool-call",
        "tool": "find-order",
        "input": {"orderNo": "NO"},
        "output": "ORDER",
    }
    write_protocol(
        input={"SHOP": TEXT},
        variables={"ORDER": {"type": "unknown"}},
        tools=ORDERS,
        triggers={"check": {"input": inputs}},
        handlers={"check": {"Look it up": look}},
    )
    async with open_app() as app:
        await app.send("/protocol ./shop")
        await app.sees("SHOP")
        await app.send("Leaf")
        await app.sees("/trigger check")
        await app.press("f10")
        await app.sees("ORDER not set")
        await app.send("/trigger check")
        await app.sees("true · false")
        app.burst(["seven"], "enter", "space", "enter")
        await app.sees("NO is wrong")
        app.burst(*["backspace"] * 5, "7", "enter", "enter")
        await app.sees('"orderNo": 7')
        assert "● Look it up" in app.screen()
        await app.send('{"sent": true}')
        await app.sees('ORDER {"sent":true}')
        assert app.state.turns[0].start.trigger.input == {"NO": 7, "RUSH": True}


async def test_results_are_asked_for_one_at_a_time(open_app, model):
    tools = {"first": {"description": "x", "display": "hidden"}, "second": {"description": "x"}}
    folder = write_protocol(tools=tools, agent={"tools": list(tools)})
    model.rules.append({"role": "user", "calls": [call(name) for name in tools]})
    async with open_app() as app:
        await app.app.engine.open_protocol(folder, session=app.app.session)
        await app.send("go")
        for name in tools:
            await app.sees(f"{name} has nothing to run")
            assert app.screen().count("has nothing to run") == 1
            await app.send(f"for {name}")
        await until(lambda: not app.app.session.busy)
    results = model.requests[1]["body"]["messages"][-2:]
    assert [each["content"] for each in results] == ["for first", "for second"]


async def test_each_display_mode_shows_only_its_share(open_app, model):
    modes = "hidden", "name", "description", "title", "stream"
    tools = {
        f"as-{mode}": {
            "display": mode,
            "description": f"About {mode}",
            "title": f"Titled {mode}",
            "parameters": {"q": TEXT},
        }
        for mode in modes
    }
    folder = write_protocol(tools=tools, agent={"tools": list(tools)})
    model.rules.append(
        {"role": "user", "calls": [call(f"as-{mode}", q=f"{mode}-in") for mode in modes]}
    )
    async with open_app(size=(90, 40)) as app:
        handlers = dict.fromkeys(tools, lambda q: q.replace("-in", "-out"))
        await app.app.engine.open_protocol(folder, tools=handlers, session=app.app.session)
        await app.ask()
        await app.sees("stream-out")
        rows = [row.strip().split("  ")[0] for row in app.rows() if row.strip()[:1] in ("✓", "▾")]
        assert rows == ["✓ as-name", "✓ About description", "✓ Titled title", "▾ About stream"]
        assert [mode for mode in modes if f"{mode}-" in app.screen()] == ["stream"]
    assert [each["content"] for each in model.requests[1]["body"]["messages"][-5:]] == [
        f"{mode}-out" for mode in modes
    ]


async def test_an_image_is_previewed_square_for_square(open_app, model):
    squares = Image.frombytes("L", (4, 2), bytes([0, 255, 0, 0, 0, 255, 0, 255]))
    squares.resize((200, 100), Image.Resampling.NEAREST).save(data := io.BytesIO(), "PNG")
    model.image = base64.b64encode(data.getvalue()).decode()
    draw = {"block": "generate-image", "prompt": "USER_MESSAGE", "imageModel": "openai/gpt-image-1"}
    folder = write_protocol(blocks={"Ask": ASK, "Draw": draw, "Answer": ANSWER})
    async with open_app(size=(90, 30)) as app:
        await app.app.engine.open_protocol(folder, session=app.app.session)
        await app.send("a code")
        await app.sees(" ▀▀▀▀ ", 60)
        assert "↓ image.png" in app.screen()
