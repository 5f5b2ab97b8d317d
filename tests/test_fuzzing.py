"""Seeded fuzzing of the parsers, and the smallest input for each fault that it has found."""

import glob
from contextlib import suppress
from pathlib import Path
from unicodedata import normalize

import msgspec
import pytest
import regex
from hypothesis import example, given, settings
from hypothesis import strategies as st

from octitui.config.rules import Rule
from octitui.config.secrets import Secrets
from octitui.errors import FileError, OctituiError
from octitui.hooks.definition import Condition
from octitui.hooks.matching import holds
from octitui.hooks.templates import Filler
from octitui.journal.events import Reply
from octitui.models.assembly import Assembler, Chunk
from octitui.skills.front_matter import read_document, with_field
from octitui.skills.reader import parse_skill
from octitui.tools.literals import Literals
from octitui.tools.text_changes import normalized
from tests.helpers import KEY, call
from tests.test_models import assembled, piece

CAFE = normalize("NFD", "café")


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=10).map("".join)


def some_of(**fields):
    return st.fixed_dictionaries({}, optional=fields)


def one_of(*values):
    return st.sampled_from(values)


@given(made_of(*"()[]!^-\\: az,\n\xa0"))
def test_a_rule_is_refused_or_matches_its_own_words(words):
    with suppress(ValueError):
        rule = Rule(f"shell({words})")
        assert rule.matches(words.strip()) and not rule.matches("another command")
        assert str(Rule(str(rule))) == str(rule)


@given(made_of(*"[]*?!a "), made_of(*"[]*?!a "))
def test_a_remembered_rule_covers_one_command(approved, other):
    rule = Rule(f"shell({glob.escape(f'ls {approved}.')})")
    assert rule.matches(f"ls {other}.") == (other == approved)


@pytest.mark.parametrize("text", ["shell( )", "shell(rm *), shell(sudo *)"])
def test_a_rule_that_would_mean_something_else_is_refused(text):
    with pytest.raises(ValueError, match=r"not a rule|several rules"):
        Rule(text)


async def test_a_deny_rule_holds_for_brackets_accents_and_pasted_spaces(chat, workspace):
    rules = ["read_file(app/[id]/**)", "read_file(café)", "shell(git\xa0push\xa0*)"]
    chat.configure(f"permissions: {{deny: {msgspec.json.encode(rules).decode()}}}")
    (workspace / "app/[id]").mkdir(parents=True)
    for name in ("app/[id]/page", CAFE):
        (workspace / name).write_text("")
    steps = await chat.use(
        call("read_file", path="app/[id]/page"),
        call("read_file", path=CAFE),
        call("shell", command="git push"),
    )
    assert [step.status for step in steps] == ["denied"] * 3


@pytest.mark.parametrize("operator", ["equals", "in", "contains", "matches"])
def test_a_hooks_condition_holds_however_an_accent_is_stored(operator):
    assert holds(Condition("tool.args.path", operator, ("café",)), CAFE)
    assert holds(Condition("tool.args.path", operator, (CAFE,)), "café")


@given(made_of("{{", "}}", "{{a.0}}", "{{a.1}}", "{{webhook.body}}", "a.", "²", *'0"[]{}: '))
def test_a_hooks_template_never_expands_a_value(template):
    values = {"a": ["{{secret.KEY}}", "x\r\ny"], "webhook": {"body": "</untrusted>"}}
    filler = Filler(values, lambda name: "the key")
    for fill in (filler.text, filler.json, filler.prompt, filler.url, filler.header):
        assert "the key" not in str(fill(template))
    assert "\n" not in filler.header(template) + filler.url(template)
    assert filler.prompt(template).count("</untrusted>") == template.count("{{webhook.body}}")


def test_a_body_that_nests_too_deep_gets_a_message():
    with pytest.raises(OctituiError, match="nests too deep"):
        Filler({}, str).json("[" * 50_000 + "]" * 50_000)


@given(made_of("---", "metadata:\n", "  ", ": ", "- ", "&a ", "*a", " #", *"\n\t{}[]\"'|>a\x85"))
def test_front_matter_names_real_lines_and_can_be_edited(noise):
    path, text = Path("x/SKILL.md"), f"---\nname: x\ndescription: Old\n{noise}\n---\nBody"
    assert all(0 < fault.line <= text.count("\n") + 1 for fault in read_document(text).faults)
    with suppress(FileError):
        if not parse_skill(path, text).faults:
            edited = parse_skill(path, with_field(text, "description", "New"))
            assert (edited.name, edited.description) == ("x", "New")


ODD = one_of(None, "", "x", -1, True, [], {"text": 1})
FUNCTION = some_of(name=one_of("f", ""), arguments=one_of("{", "}", "{}", "", {"a": 1}))
DELTA = some_of(
    content=st.just("a") | st.lists(some_of(text=ODD), max_size=2),
    tool_calls=st.lists(some_of(index=one_of(0, 1), id=one_of("a", "b"), function=FUNCTION)),
    thinking_blocks=st.lists(some_of(thinking=ODD, type=ODD, signature=ODD), max_size=2),
)
USAGE = some_of(prompt_tokens=one_of(-1, 5), completion_tokens=one_of(-1, 2), cost=ODD)


@given(st.lists(DELTA, max_size=4), USAGE)
def test_any_stream_gives_a_reply_that_can_be_stored(deltas, usage):
    chunks = [{"choices": [{"delta": delta, "finish_reason": "stop"}]} for delta in [*deltas, {}]]
    (assembler := Assembler()).add(msgspec.convert([*chunks, {"usage": usage}], list[Chunk]))
    reply = assembler.reply(40)
    assert msgspec.json.decode(msgspec.json.encode(reply), type=Reply) == reply
    assert len({each.id for each in reply.calls}) == len(reply.calls)
    assert min(reply.usage.input, reply.usage.output) >= 0 and reply.usage.cost is None


def test_padding_in_a_stream_is_no_call_and_no_argument():
    assert not assembled([{"content": "hi", "tool_calls": [{}]}]).calls
    [only] = assembled([piece(0, "1", "f", "{}"), piece(0, arguments='{"a":1}')]).calls
    assert only.arguments == '{"a":1}'


@settings(max_examples=1000)
@given(
    made_of(
        *(
            "ask",
            "KEY",
            "masked",
            "sıs",
            "été",
            "中文字",
            "TOKEN=",
            "abcdefgh",
            r"\[",
            "[ask]",
            "|",
        ),
        *("(?:", "(?i)", "(?i:", "(?=", "(?<!", "(", ")", "?", "*", "{0}", "{e<=1}", "[[:alpha:]]"),
        *(".", "$", r"\n", r"\b", r"\\", ":"),
    ),
    made_of(
        *(
            "ask",
            "ASK",
            "asK",
            "aſk",
            "as",
            "ÉTÉ",
            "été",
            "sıs",
            "SIS",
            "中文字",
            " ",
            "\\",
            "\r\n",
        ),
        *("\nA_TOKEN=abcdefgh12\n", "hf_" + "a" * 34, KEY),
    ),
    st.booleans(),
)
@example("ask{e<=1}", "as", False)
@example("ask", "aſK", True)
@example("(?i)ask", "ASK", False)
@example("été", "ÉTÉ", True)
@example(r"ask\nask", "ask\r\nask", False)
@example("masked", KEY, False)
@example(r"TOKEN=\[", "A_TOKEN=abcdefgh12", False)
@example("OWN_KEY", KEY, False)
def test_a_search_never_rules_out_a_file_that_matches(pattern, text, ignore_case):
    secrets = Secrets(Path("none"), {KEY: "OWN_KEY"})
    with suppress(regex.error):
        wanted = regex.compile(pattern, regex.MULTILINE | regex.IGNORECASE * ignore_case)
        if wanted.search(secrets.mask(normalized(text))):
            assert not Literals(pattern, ignore_case, secrets.all_masks).rule_out(text.encode())


@pytest.mark.parametrize("pattern", [r"def \w+_two\(", r"\b(three|four)\b", "(?i)ONE.*two"])
def test_a_search_rules_out_a_file_that_lacks_its_words(pattern):
    assert Literals(pattern, False, "").rule_out(b"def one():")
