"""Loading and validating protocols, and their templates."""

import json
import time
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from octitui.config.paths import bundled
from octitui.errors import FileError
from octitui.protocols.editor_schema import editor_schema
from octitui.protocols.folders import protocols_in
from octitui.protocols.loader import load_protocol
from octitui.protocols.templates import Template
from tests.helpers import octitui
from tests.protocol_kit import ANSWER, ASK, ORDERS, TEXT, write_files, write_protocol, write_worker


def issues(folder):
    return load_protocol(folder, lambda name: None)[1]


def with_block(**block):
    return {"blocks": {"Ask": ASK, "Odd": block, "Answer": ANSWER}}


def with_system(text, **more):
    return {"files": {"prompts/system.md": text}, **more}


CAT, DOG = ({"kind": {"type": "string", "const": name}} for name in ("cat", "cat"))
ERRORS = {
    "The format is interactive or worker": {
        "files": {"settings.json": '{"slug": "a", "name": "A", "format": "chat"}'}
    },
    "settings.json:2: error: JSON is malformed": {"files": {"settings.json": '{"slug": "a",\n}'}},
    "from 0 to 2": {"agent": {"temperature": 3}},
    "Expected true or false": {"agent": {"agentic": "sure"}},
    "3600000 or less": {"agent": {"sandboxTimeout": 4_000_000}},
    '"description" needs a value': {"tools": {"a": {}}},
    'trigger "lone" has no handler': {"triggers": {"lone": None}},
    'handler "lone" has no trigger': {"handlers": {"lone": {"Answer": ANSWER}}},
    'Set "block"': with_block(role="user"),
    'Did you mean "next-message"': with_block(block="next-mesage"),
    '"block" and "type" differ': with_block(block="next-message", type="tool-call"),
    'add-message needs "prompt"': with_block(block="add-message", role="user"),
    "in UPPER_SNAKE": {"variables": {"total": TEXT}},
    "in PascalCase": {"types": {"order": {"id": TEXT}}},
    '"A" is also in input': {"input": {"A": TEXT}, "variables": {"A": TEXT}},
    "are reserved": {"tools": {"octavus_x": {"description": "x"}}},
    "There is no prompts/gone.md": with_block(**ASK | {"prompt": "gone"}),
    "leaves the prompts folder": with_system("{{@../protocol.yaml}}"),
    "system → system": with_system("{{@system.md}}"),
    '"gone" is not declared. Add it to tools': {"agent": {"tools": ["gone"]}},
    "Write it as provider/model-id": {"agent": {"model": "gpt-4o"}},
    ': "anthropic" options require an anthropic model. Current model provider: "openai"': {
        "agent": {"anthropic": {"tools": {"web-search": {}}}}
    },
    'no tool "bash"': {"agent": {"model": "anthropic/x", "anthropic": {"tools": {"bash": {}}}}},
    '"mine" is not known': {
        "agent": {"model": "anthropic/x", "anthropic": {"skills": {"pdf": {"type": "mine"}}}}
    },
    '"LATER" is not declared, nor an earlier output': {
        "blocks": {
            "Ask": ASK | {"input": ["USER_MESSAGE", "LATER"]},
            "Answer": ANSWER,
        }
    },
    '"MODEL" is not declared': {"agent": {"model": "MODEL"}},
    '"USER_MESSAGE" is an input': with_block(**ANSWER, output="USER_MESSAGE"),
    '"R" is readonly': {
        "resources": {"R": {"readonly": True}},
        **with_block(block="set-resource", resource="R", value="USER_MESSAGE"),
    },
    'no thread "side" yet': with_block(**ANSWER, thread="side"),
    '"main" exists already': with_block(block="start-thread", thread="main", system="system"),
    'The tool needs "orderNo"': {
        "tools": ORDERS,
        **with_block(block="tool-call", tool="find-order"),
    },
    'no parameter "rush"': {
        "tools": ORDERS,
        **with_block(block="tool-call", tool="find-order", input={"orderNo": 1, "rush": True}),
    },
    "uses dot access": {
        "tools": ORDERS,
        **with_block(block="tool-call", tool="find-order", input={"orderNo": "USER_MESSAGE.id"}),
    },
    'no type "object"': {"variables": {"A": {"type": "object"}}},
    "contains itself": {"types": {"Node": {"next": {"type": "Node[]"}}}},
    "An array needs items": {"types": {"Many": {"type": "array"}}},
    "a list of strings": {"input": {"A": {"type": "string", "enum": [1, 2]}}},
    "The default does not fit": {"input": {"A": {"type": "integer", "default": "one"}}},
    "at least two types": {
        "types": {"Cat": CAT, "Pet": {"anyOf": ["Cat"], "discriminator": "kind"}}
    },
    "a different const": {
        "types": {"Cat": CAT, "Dog": DOG, "Pet": {"anyOf": ["Cat", "Dog"], "discriminator": "kind"}}
    },
    "must be an object type": with_block(**ANSWER, responseType="string[]"),
    "system.md:2: error: {{#if A}} is never closed": with_system("\n{{#if A}}"),
    "with no and/or": with_system("{{#if A && B}}{{/if}}"),
    '"A" is not declared. Declare it, and': with_system("{{#if A}}{{/if}}"),
    'A is never "c"': with_system(
        '{{#if A == "c"}}{{/if}}',
        agent={"input": ["A"]},
        input={"A": {"type": "string", "enum": ["a", "b"]}},
    ),
    "Start the file with description": {
        "agent": {"references": ["faq"]},
        "files": {"references/faq.md": "Open at nine."},
    },
    "Only a remote server has connection": {
        "mcpServers": {"a": {"description": "x", "source": "device", "connection": "lazy"}}
    },
    "tools.py:2: error: This is not Python": {"files": {"tools.py": "\ndef broken(:"}},
}
WARNINGS = {
    'Did you mean "maxSteps"': {"agent": {"maxStep": 3}},
    'next-message takes no "prompt"': with_block(**ANSWER, prompt="ask"),
    "in kebab-case": {"tools": {"findOrder": {"description": "x"}}},
    "{{WHO}} stays as written": with_system("{{WHO}}"),
    "uses dot access": with_system("{{WHO.name}}"),
    "only #if, else if and else": with_system("{{#each ITEMS}}"),
    "The call will fail": {
        "tools": ORDERS,
        **with_block(block="tool-call", tool="find-order", input={"orderNo": "one"}),
    },
    "Add it to variables": with_block(**ANSWER, output="SAID"),
    "is passed as text": {
        "tools": ORDERS,
        **with_block(block="tool-call", tool="find-order", input={"orderNo": "NUMBER"}),
    },
    "is not installed": {"skills": {"gone": None}},
    "todoList is not available": {"agent": {"todoList": True}},
    "Nothing uses prompts/old.md": {"files": {"prompts/old.md": ""}},
    "is called with orderNo": {
        "tools": ORDERS,
        "files": {"tools.py": "def find_order(number): ..."},
    },
}


@pytest.mark.parametrize(
    ("expected", "severity"), [*((e, "error") for e in ERRORS), *((w, "warning") for w in WARNINGS)]
)
def test_each_fault_gives_one_issue(expected, severity):
    [issue] = issues(write_protocol(**(ERRORS if severity == "error" else WARNINGS)[expected]))
    assert issue.severity == severity
    assert expected in str(issue)


def test_a_worker_needs_its_own_model_and_output():
    folder = write_worker("short", output="GONE", agent={"model": "a/b"})
    (folder / "protocol.yaml").write_text(
        (folder / "protocol.yaml").read_text().replace("    model: openai/scripted\n", "")
    )
    assert {issue.path for issue in issues(folder)} == {"agent", "output", "steps.Start"}


def test_validate_reports_everything_at_once_with_lines():
    folder = write_protocol()
    (folder / "protocol.yaml").write_text(
        "agent:\n  model: gpt\n  system: system\n  system: again\n  thinking: off\n  tols: []\n"
        "triggers:\n  go:\nhandlers:\n  go:\n    Say:\n      type: add-message\n      "
        "role: boss\n      prompt: ask\n"
    )
    done = octitui("validate", "shop", "--json")
    found = [
        (Path(each["file"]).name, each["line"], each["severity"])
        for each in json.loads(done.stdout)
    ]
    own = [(2, "error"), (4, "error"), (6, "warning"), (13, "error")]
    assert found == [("ask.md", 1, "warning"), *(("protocol.yaml", *each) for each in own)]
    assert done.returncode == 1


def test_yaml_is_read_as_1_2_however_it_was_saved():
    folder = write_protocol(input={"A": {"type": "unknown", "default": "MARK"}})
    text = (
        (folder / "protocol.yaml")
        .read_text()
        .replace("MARK", "[off, 16:9, 010, 1.5, true, 'true', ~]")
    )
    (folder / "protocol.yaml").unlink()
    (folder / "Protocol.YML").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    (folder / "prompts/system.md").rename(folder / "prompts/System.MD")
    protocol, found = load_protocol(folder, str)
    assert found == []
    assert protocol.document.input["A"].default == ["off", "16:9", "010", 1.5, True, "true", None]


def test_what_expands_without_bound_is_refused_at_once():
    levels = [f"  a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    aliases = write_files(
        "aliases", {"protocol.yaml": "\n".join(["types:", "  a0: &a0 x", *levels])}
    )
    includes = {f"prompts/p{n}.md": f"{{{{@p{n + 1}.md}}}}" * 9 for n in range(11)} | {
        "prompts/p11.md": "x"
    }
    types = {f"T{n}": {f"p{m}": {"type": f"T{n + 1}"} for m in range(9)} for n in range(11)} | {
        "T11": TEXT
    }
    began = time.process_time()
    assert "expand too far" in str(issues(aliases))
    assert "over 2 MB" in str(issues(write_protocol("includes", files=includes)))
    assert "over 200 KB" in str(issues(write_protocol("types", types=types)))
    assert time.process_time() - began < 20  # expanded, each would take hours


def test_the_bundled_protocols_are_clean_and_fit_the_shipped_schema():
    schema = json.loads((bundled("protocols") / "protocol.schema.json").read_text())
    assert schema == editor_schema()
    folders = protocols_in(bundled("protocols"))
    assert len(folders) == 3
    for folder in folders:
        assert issues(folder) == []
        jsonschema.validate(yaml.safe_load((folder / "protocol.yaml").read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"handlers": {"go": {"Say": {"block": "add-message"}}}}, schema)


def rendered(text, omitted=(), **values):
    texts = {"main": text, "parts/tone": "Be {{TONE}}."}
    return Template("main", texts, dict.fromkeys(texts, Path("x"))).render(values, omitted)


def test_templates():
    choice = '{{#if A == "1"}}one{{else if !A}}none{{else}}{{#if B != "x"}}other{{/if}}{{/if}}'
    assert [rendered(choice, A=each) for each in (1, 0, "0", "false", None, [])] == [
        "one",
        *["none"] * 4,
        "other",
    ]
    assert (
        rendered(" {{@parts/tone.md}} {{A}} {{B}} {{A.b}} ", ["B"], TONE="{{A}}", A=True)
        == "Be {{A}}. true NONE {{A.b}}"
    )
    assert rendered("{{A}} {{GONE}}", A={"b": [None]}) == '{\n  "b": [\n    null\n  ]\n} {{GONE}}'


_TAGS = [
    "{{#if A}}",
    '{{else if A == "x"}}',
    "{{else}}",
    "{{/if}}",
    "{{A}}",
    "{{",
    "}}",
    "{{@parts/tone.md}}",
    "\n",
]


@given(st.lists(st.sampled_from(_TAGS) | st.text(max_size=3), max_size=12), st.sampled_from(_TAGS))
def test_any_template_renders_or_names_a_line_and_never_expands_a_value(pieces, value):
    text = "".join(pieces)
    try:
        plain = rendered(text, A="§§§§")
    except FileError as error:
        assert 1 <= error.line <= text.count("\n") + 1
    else:
        assert rendered(text, A=f"<{value}>") == plain.replace("§§§§", f"<{value}>")


_WORDS = st.sampled_from(
    [
        "type",
        "string",
        "block",
        "next-message",
        "input",
        "items",
        "array",
        "anyOf",
        "enum",
        "default",
        "A",
        "tools",
        "model",
        "thread",
        "tool-call",
        "tool",
    ]
)
_ANY = st.recursive(
    _WORDS | st.none() | st.integers(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_WORDS, inner, max_size=3),
    max_leaves=8,
)


@given(
    st.sampled_from(["types", "input", "tools", "agent", "blocks", "resources"]),
    st.dictionaries(_WORDS, _ANY, min_size=1),
)
def test_any_document_loads_or_has_an_error(section, content):
    protocol, found = load_protocol(write_protocol(**{section: content}), str)
    assert (protocol is None) == any(issue.severity == "error" for issue in found)
