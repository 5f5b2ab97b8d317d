from octitui.tui.hooks.variables import paths_after
from tests.helpers import call, until
from tests.hook_helpers import write_hook

DAILY = """\
# Keep this comment.
name: Daily
trigger:
  type: schedule
  cron: "0 9 * * *"  # and this one
action:
  type: notify
  notifyChannels: ["chat:current"]
  message: hi
"""


def entry(app, name):
    form = app.app.desk.panes["hooks"].editor.form
    return next(each for each in form.entries if each.field.name == name)


async def test_the_form_and_the_yaml_stay_in_step_and_a_bad_line_is_refused(open_app, home):
    (path := home / "hooks/daily.yaml").write_text(DAILY)
    async with open_app() as app:
        await app.send("/hook-edit daily")
        await app.sees("At 09:00")
        entry(app, "trigger.cron").put("0 9 * *")
        await app.sees("five fields")
        await app.press("ctrl+s")
        await app.sees("Not saved. Line 5")
        assert path.read_text() == DAILY
        entry(app, "trigger.cron").put("15 7 * * MON")
        await app.sees("At 07:15, only on Monday")
        area = app.app.desk.shown.editor.file.area
        area.replace("bye", (8, 11), (8, 13))
        await until(lambda: entry(app, "action.message").text == "bye")
        await app.press("ctrl+s")
        await until(lambda: "bye" in path.read_text())
    assert "# Keep this" in path.read_text() and "# and this one" in path.read_text()


async def test_the_editor_completes_variables_and_shows_past_matches(open_app, home, model):
    model.rules.append({"role": "user", "calls": [call("list_dir"), call("glob", pattern="[/x]")]})
    write_hook(home, "a", {"type": "tool_executed", "tools": ["glob"]}, enabled=False)
    async with open_app((80, 24)) as app:
        await app.ask()
        await app.send("/hook-edit a")
        await app.sees("would have fired on 1 of 2 past events")
        app.burst(*["down"] * 7, [" {{tool.a"])
        await app.sees("tab takes")
        await app.press("tab")
        await app.sees("pattern")
        await app.press("tab")
        assert entry(app, "action.message").text == "fired {{tool.args.pattern}}"
        await app.sees("fired [/x]")
        await app.press("escape")
        await app.sees("is not saved")


async def test_a_starter_is_saved_tested_logged_and_traced(open_app, home, model):
    async with open_app() as app:
        await app.press("f9")
        await app.sees("No hooks yet")
        await app.press("2", "n")
        await app.sees("Start from")
        await app.press("enter")
        await app.sees("New hook")
        await app.press(*"News", "enter")
        await app.sees("news.yaml · unsaved")
        await app.press("ctrl+s")
        await until(lambda: app.app.engine.hooks.by_key)
        await app.press("escape")
        await app.sees("Monday through Friday")
        await app.press("t")
        await app.sees("Dry run of News")
        assert not model.requests
        await app.press("ctrl+y")
        await app.sees("Test of news: success")
        await app.press("space")
        await app.sees("paused")
        await app.press("3")
        await app.sees("│ test · ")
        await app.press("enter")
        await app.sees("hook news")
    assert "enabled: false" in (home / "hooks/news.yaml").read_text()


async def test_each_key_of_a_burst_finds_the_screen_that_the_last_one_opened(open_app, home):
    async with open_app() as app:
        await app.press("f9")
        await app.sees("No hooks yet")
        app.burst("2", "n", "enter", ["News"], "enter")
        await app.sees("news.yaml · unsaved")


def test_variables_are_offered_one_level_at_a_time():
    events = [{"webhook": {"body": {"pr": {"n": 1}, "page": [7], "odd key": 1}}}]
    assert paths_after("webhook.b", ["webhook.body", "webhook.path"], events) == ["webhook.body."]
    assert paths_after("webhook.body.", [], events) == ["webhook.body.pr.", "webhook.body.page."]
    assert paths_after("webhook.body.page.", [], events) == ["webhook.body.page.0"]
