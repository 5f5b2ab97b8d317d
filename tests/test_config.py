import os
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from octitui import Engine
from octitui.config.paths import Paths
from octitui.config.secrets import Secrets, save_variable
from octitui.config.settings import Lane, Settings, save_settings
from octitui.config.store import Config
from octitui.config.yaml_reader import read_front_matter, read_yaml
from octitui.errors import FileError

CLEAN = "lanes:\n  build: a/b\n  verify: {primary: c/d, backup: e/f}\npermissions:\n  mode: plan\n"
ROLE = "---\ndescription: {}\ntools: [shell]\n---\nDo the job.\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\n\n").encode(),
        CLEAN.replace("lanes", "Lanes").replace("build", "BUILD").replace("plan", "Plan").encode(),
        f"---\n{CLEAN}  allow:\ntheme:\n".encode(),
    ],
)
def test_settings_read_the_same_however_they_were_saved(home, saved):
    (home / "config.yaml").write_bytes(saved)
    settings = Config(Paths.find()).settings
    assert settings.lane("build") == Lane("a/b")
    assert settings.lane("verify") == Lane("c/d", "e/f")
    assert settings.permissions.mode == "plan"


@pytest.mark.parametrize(
    ("text", "line", "fix"),
    [
        ("theme: a\nlanse: {}\n", 2, 'Did you mean "lanes"?'),
        ("lanes:\n  build: a\n  biuld: b\n", 3, 'Did you mean "build"?'),
        ("theme: a\nTheme: b\n", 2, "also set on line 1"),
        ("lanes:\n\tbuild: a\n", 2, "spaces, not tabs"),
        ("theme: a\npermissions:\n  allow: [a, b\n\n\n", 3, "not YAML"),
        ("permissions:\n  deny:\n    - edit_file\n    - shell(rm\n", 4, "is not a rule"),
        ("models:\n  m:\n    context: lots\n", 3, "a whole number"),
        ("models:\n  m:\n    parallel: 0\n", 3, "1 or more"),
        ("lanes:\n  build:\n    backup: a\n", 3, '"primary" needs a value'),
        ("```yaml\ntheme: a\n```\n", 1, "Remove the lines of"),
        ("lanes:\n  build:\xa0a\n  verify: b\n", 3, "no-break space"),
        ("- a\n", 1, "name: value"),
        ("theme: " + "[" * 99 + "]" * 99, 1, "levels deep"),
        ("theme: a\nkeys: \x00\n", 2, "control character"),
    ],
    ids=range(14),
)
def test_a_broken_file_names_its_line_and_the_fix(text, line, fix):
    with pytest.raises(FileError) as caught:
        read_yaml(Path("config.yaml"), text, Settings)
    assert str(caught.value).startswith(f"config.yaml:{line}: ")
    assert fix in str(caught.value)


def test_a_utf16_file_is_refused_by_its_cause(home):
    (home / "config.yaml").write_text(CLEAN, "utf-16")
    with pytest.raises(FileError, match="Save it as UTF-8"):
        Config(Paths.find())


def test_text_is_never_guessed_to_be_something_else():
    read = read_yaml(Path("x"), "on: no\nat: 12:30\nv: 1.10\n", dict[str, str])
    assert read == {"on": "no", "at": "12:30", "v": "1.10"}


def test_aliases_cannot_blow_up():
    text = "a: &a [" + "x, " * 500 + "]\n" + "".join(f"k{n}: *a\n" for n in range(500))
    with pytest.raises(FileError, match="expand too far"):
        read_yaml(Path("x"), text, dict[str, tuple[str, ...]])


@given(st.text("lanes:build -[]{}&*!|>'\"#?,\n\t%@`x", max_size=60))
def test_any_text_gives_settings_or_an_error_with_a_real_line(text):
    for read, source in ((read_yaml, text), (read_front_matter, f"---\n{text}\n---\n")):
        try:
            read(Path("x"), source, Settings)
        except FileError as error:
            assert 1 <= error.line <= source.count("\n") + 2


@given(st.dictionaries(st.text("abcxyz", min_size=1), st.text(min_size=1)))
def test_what_yaml_writes_is_read_back(mapping):
    assert read_yaml(Path("x"), yaml.safe_dump(mapping), dict[str, str]) == mapping


def test_saving_keeps_comments_and_never_replaces_a_broken_file(home):
    path = home / "config.yaml"
    path.write_text("# mine\nlanes:\n  build: a/b  # fast\n")
    save_settings(path, {("lanes", "verify"): "c/d"})
    assert path.read_text() == "# mine\nlanes:\n  build: a/b  # fast\n  verify: c/d\n"
    path.write_text("lanes: [")
    with pytest.raises(FileError):
        save_settings(path, {("theme",): "ink"})
    assert path.read_text() == "lanes: ["


def test_env_file_as_people_save_it(home):
    (home / ".env").write_bytes(b'\xef\xbb\xbfexport A_KEY="one"\r\n\r\n# c\r\nb_key = two \r\n')
    assert Secrets(home / ".env").saved == {"A_KEY": "one", "B_KEY": "two"}
    save_variable(home / ".env", "A_KEY", "it's $x \\n")
    assert Secrets(home / ".env").saved == {"A_KEY": "it's $x \\n", "B_KEY": "two"}
    assert "A_KEY" not in os.environ


def test_a_broken_env_line_is_named_without_its_value(home):
    (home / ".env").write_text("A=1\n\nsk-forgot-the-name\n")
    with pytest.raises(FileError, match=r"\.env:3: ") as caught:
        Secrets(home / ".env")
    assert "sk-forgot" not in str(caught.value)


def test_home_is_private():
    assert Paths.find().home.stat().st_mode & 0o077 == 0


async def test_layers_override_and_a_broken_edit_keeps_the_last_good_version(chat, home):
    config, roles = chat.engine.config, chat.engine.casting.roles
    assert (len(roles.items), roles.problems) == (16, [])
    (home / "roles/QA.md").write_text(ROLE.format("mine"))
    config.reload()
    (home / "roles/QA.md").write_text(ROLE.format("mine").replace("shell", "shel"))
    config.reload()
    assert roles.items["qa"].description == "mine"
    assert 'QA.md:3: There is no tool "shel". Did you mean "shell"?' in str(config.problems[0])


async def test_project_files_count_only_while_their_content_is_trusted(workspace):
    (workspace / ".octitui/roles").mkdir(parents=True)
    role = workspace / ".octitui/roles/general.md"
    role.write_text(ROLE.format("theirs"))
    (workspace / ".octitui/config.yaml").write_text(
        "lanes: {build: a/b}\npass_env: [OPENAI_API_KEY]\n"
        "permissions: {mode: accept-edits, allow: [shell], deny: [grep]}\n"
    )

    async def opened():
        async with Engine.open() as engine:
            return engine.config, engine.casting.roles.items["general"].description

    config, description = await opened()
    assert description != "theirs"
    assert config.settings == Settings()

    config.trust.grant(config.trust.untrusted())
    config, description = await opened()
    permissions = config.settings.permissions
    assert (description, config.settings.lane("build")) == ("theirs", Lane("a/b"))
    assert (permissions.mode, permissions.allow, config.settings.pass_env) == ("ask", (), ())
    assert [str(rule) for rule in permissions.deny] == ["grep"]

    role.write_text(ROLE.format("changed"))
    config, description = await opened()
    assert description not in ("theirs", "changed")
    assert list(config.trust.untrusted()) == [".octitui/roles/general.md"]


def test_one_broken_file_holds_up_no_other_and_a_projects_denials_outlast_a_change(home, workspace):
    (workspace / ".octitui").mkdir()
    project = workspace / ".octitui/config.yaml"
    project.write_text("permissions: {deny: [grep]}")
    config = Config(Paths.find())
    config.trust.grant(config.trust.untrusted())
    project.write_text("permissions: {deny: [grep]}\nlanes: {build: a/b}")
    (home / ".env").write_text("oops")
    (home / "config.yaml").write_text("permissions: {deny: [shell]}")
    config.reload()
    assert [str(rule) for rule in config.settings.permissions.deny] == ["shell", "grep"]
    assert (config.settings.lanes, len(config.problems)) == ({}, 1)


def test_secrets_are_known_by_name_and_by_line(home, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "pg9secret8")
    secrets = Secrets(home / ".env")
    harmless = "API_KEY=${API_KEY}\nDB_PASSWORD=postgres\nBUILD=a1b2c3d4e5\n"
    masked = secrets.mask(f'pg9secret8\nAPP_SECRET="a1b2c3d4e5"\r\n{harmless}')
    assert masked == f'[masked:PGPASSWORD]\nAPP_SECRET="[masked:APP_SECRET]"\r\n{harmless}'
    assert "PGPASSWORD" not in secrets.for_commands(())
