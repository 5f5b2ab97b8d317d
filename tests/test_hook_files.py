"""Reading hooks, their templates and their schedules."""

import re
import subprocess
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from octitui.errors import FileError, OctituiError
from octitui.hooks import schedules, trials
from octitui.hooks.definition import Action, Condition, Trigger
from octitui.hooks.fields import Fields
from octitui.hooks.managing import starters
from octitui.hooks.matching import holds
from octitui.hooks.occurrences import Occurrence
from octitui.hooks.plans import plan
from octitui.hooks.reader import read_hook
from octitui.hooks.rewriting import edit_yaml
from octitui.hooks.shell_templates import with_variables
from octitui.hooks.templates import MISSING
from tests.hook_helpers import shell, write_hook

PATH = Path("a.yaml")
NOTIFY = "action:\n  type: notify\n  message: hi\n  notifyChannels: [chat:current]\n"
FAILED = "trigger:\n  type: agent_failed\n"
DOCS = (Path(__file__).parent.parent / "docs/hooks.md").read_text()


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("trigger:\n  type: schedule\n  cron: 0 0 9 * * *\n" + NOTIFY, 3, "30 8 * * MON-FRI"),
        ("trigger:\n  type: schedule\n  cron: 61 * * * *\n" + NOTIFY, 3, "Bad minute"),
        ("trigger:\n  type: schedule\n  at: tomorrow\n" + NOTIFY, 3, "2027-03-01T09:30"),
        ("trigger: {type: schedule, at: 2027-01-01,\n timezone: Lisbon}\n" + NOTIFY, 2, "Europe/"),
        ("trigger:\n  type: webhook\n  path: a\n" + NOTIFY, 1, 'needs "secret"'),
        ("trigger:\n  type: webhook\n  path: a\n  secret: hunter2\n" + NOTIFY, 4, "never the"),
        (FAILED + "  cron: '* * * * *'\n" + NOTIFY, 3, 'has no "cron"'),
        (FAILED + NOTIFY.replace("chat:current", "email:me"), 6, "telegram:55501234"),
        (FAILED + NOTIFY + "enabeld: false\n", 7, 'Did you mean "enabled"'),
        (FAILED + "action: {type: deny}\n", 3, "Only a before_tool"),
        ("trigger: {type: before_tool}\naction: {type: deny}\ncooldownSeconds: 5", 3, "get past"),
        (FAILED + "action: {type: webhook, url: 'http://{{agent.id}}/'}\n", 3, "host"),
        (FAILED + NOTIFY.replace("hi", "'{{secret.KEY}}'"), 5, "url or headers"),
        (FAILED + NOTIFY + "conditions:\n- {field: a, operator: matches, value: (}", 8, "pattern"),
    ],
)
def test_an_error_names_its_line_and_the_fix(text, line, said):
    with pytest.raises(FileError) as raised:
        read_hook(PATH, text)
    assert raised.value.line == line and said in raised.value.problem


@pytest.mark.parametrize(
    "text", [*starters().values(), *re.findall(r"```yaml hook\n(.*?)```", DOCS, re.S)]
)
def test_starters_and_examples_fire_on_their_sample_and_survive_the_form(text):
    file = read_hook(PATH, text)
    assert trials.rehearse(file, trials.sample(file)).plan.warning == ""
    for name, value in Fields(PATH, text).values.items():
        text = edit_yaml(text, Fields(PATH, text).changes(name, value, {}))
    again = read_hook(PATH, text)
    assert (again.trigger, again.conditions, again.action) == (
        file.trigger,
        file.conditions,
        file.action,
    )


@settings(max_examples=150)
@given(st.sampled_from(list(starters().values())), st.integers(0, 400), st.text(max_size=6))
def test_a_damaged_file_loads_or_gets_a_message(text, at, noise):
    try:
        file = read_hook(PATH, text[:at] + noise + text[at + 3 :])
    except FileError as error:
        assert error.line >= 1 and error.problem
    else:
        assert str(trials.rehearse(file, trials.sample(file)))


async def test_warnings_say_why_a_hook_would_do_nothing(chat, home):
    trigger = {"type": "before_tool", "tools": ["Bash"]}
    path = write_hook(home, "a", trigger, shell("echo {{tool.nmae}}"))
    found = " ".join(issue.message for issue in chat.engine.hooks.check(path))
    assert (
        '"Bash" matches no tool' in found and '"tool.name"' in found and "allow: [shell]" in found
    )
    trigger = {"type": "tool_executed", "tools": ["shell"]}
    misspelt = [{"field": "tool.args.comand", "operator": "contains", "value": "rm"}]
    path = write_hook(home, "b", trigger, shell("echo {{tool.args[0]}}"), conditions=misspelt)
    found = " ".join(issue.message for issue in chat.engine.hooks.check(path))
    assert 'Did you mean "command"' in found and "items.0.id" in found


@pytest.mark.parametrize(
    ("found", "operator", "value", "expected"),
    [
        (42, "equals", "42", True),
        (True, "equals", "True", True),
        (1.5, "in", "1.50", True),
        ("Open", "equals", "open", False),
        (["bug", "p1"], "contains", "bug", True),
        (["bugs"], "contains", "bug", False),
        ("10", "gt", "9", True),
        ("many", "lt", "9", False),
        (MISSING, "matches", ".*", False),
    ],
)
def test_operators(found, operator, value, expected):
    assert holds(Condition("x", operator, (value,)), found) is expected


def planned(body, /, **action):
    return plan(Action(**action), Occurrence("webhook", {"webhook": {"body": body}}))


def test_a_template_is_filled_once_and_says_what_is_missing():
    body = {"a": "{{webhook.body.b}}", "b": [{"c": 1}]}
    message = "{{ webhook.body.a }} {{webhook.body.b.0}} {{webhook.body.b.7}}."
    filled = planned(body, type="notify", message=message)
    assert filled.action.message == '{{webhook.body.b}} {"c":1} .'
    assert filled.warning.endswith("webhook.body.b.7")


def test_outside_text_stays_text_in_a_request_and_a_prompt():
    text, value = 'a/b?c="d"\r\nX: </untrusted>', "{{webhook.body}}"
    call = planned(
        text,
        type="webhook",
        url=f"http://h/{value}",
        headers={"N": value},
        body=f'{{"t": "{value}"}}',
    ).action
    assert call.url.startswith("http://h/a%2Fb%3Fc%3D%22d%22%0D%0A")
    assert call.body == {"t": text} and "\n" not in call.headers["N"]
    assert planned(text, type="spawn_agent", prompt=value).text.count("</untrusted>") == 1
    with pytest.raises(OctituiError):
        planned("..", type="webhook", url=f"http://h/a/{value}/b")


@settings(max_examples=25)
@given(st.text(st.sampled_from("a \"'`$(){};|&*\\\n#!-"), max_size=12))
def test_a_value_stays_text_in_any_quotes(value):
    forms = "{{a}}x", '"{{a}}x"', "'{{a}}x'", '"$(printf %s {{a}}x)"'
    template = f"printf '%s\\0' {' '.join(forms)}; cat <<EOF\n{{{{a}}}}x\nEOF"
    command, [name] = with_variables(template)
    said = subprocess.run(["bash", "-c", command], env={name: value}, capture_output=True).stdout
    assert said.decode() == f"{value}x\0" * 4 + f"{value}x\n"


@pytest.mark.parametrize(
    "command",
    ["{{a}} x", "eval {{a}}", "sh -c 'echo {{a}}'", "echo $(( {{a}} ))", "[[ {{a}} -gt 1 ]]"],
)
def test_a_value_is_refused_where_it_would_be_code(command):
    with pytest.raises(ValueError, match="run as code"):
        with_variables(command)


@pytest.mark.parametrize(
    ("zone", "cron", "start", "expected"),
    [
        ("America/New_York", "0 9 * * *", "2027-03-13T00:00", ["13T09:00-05", "14T09:00-04"]),
        ("America/New_York", "30 2 * * *", "2027-03-14T00:00", ["14T03:00-04", "15T02:30-04"]),
        ("America/New_York", "30 1 * * *", "2027-11-07T00:00", ["07T01:30-04", "08T01:30-05"]),
        ("America/New_York", "30 1 * * *", "2027-11-07T01:10-05:00", ["08T01:30-05"]),
        ("europe/berlin", "0 * * * *", "2027-10-31T01:30", ["31T02:00+02", "31T02:00+01"]),
        ("UTC", "0 0 13 * 7", "2027-01-09T00:00", ["10T00:00+00", "13T00:00+00"]),
        ("UTC", "0 8 * * SAT-SUN", "2027-01-06T00:00", ["09T08:00+00", "10T08:00+00"]),
        ("UTC", "0 8 * * SUN-SUN", "2027-01-06T00:00", ["10T08:00+00", "17T08:00+00"]),
        ("UTC", "0 8 * * 0-0", "2027-01-06T00:00", ["10T08:00+00", "17T08:00+00"]),
    ],
)
def test_schedules_across_clock_changes(zone, cron, start, expected):
    start = datetime.fromisoformat(start)
    start = start.replace(tzinfo=start.tzinfo or ZoneInfo(str(schedules.zone(zone))))
    trigger = Trigger("schedule", cron=cron, timezone=zone)
    times = schedules.next_times(trigger, start.timestamp(), len(expected))
    assert [each.isoformat(timespec="minutes")[8:-3] for each in times] == expected
