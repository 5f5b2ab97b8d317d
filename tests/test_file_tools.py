import os
import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from octitui.tools.text_changes import in_style_of, normalized, unified_diff
from tests.helpers import KEY, call


async def test_an_edit_keeps_the_bom_and_every_line_ending(chat, workspace):
    path = workspace / "mixed.txt"
    path.write_bytes(b"\xef\xbb\xbfa\r\nb\r\nc\nd\r\n")
    path.chmod(0o755)
    result = await chat.result_of("edit_file", path="mixed.txt", old="a\nb", new="a\nB")
    assert path.read_bytes() == b"\xef\xbb\xbfa\r\nB\r\nc\nd\r\n"
    assert path.stat().st_mode & 0o777 == 0o755
    assert result.diff == "@@ -1,4 +1,4 @@\n a\n-b\n+B\n c\n d"


async def test_bytes_that_are_not_utf8_survive_an_edit(chat, workspace):
    (workspace / "old.txt").write_bytes(b"caf\xe9\nx")
    assert (await chat.result_of("read_file", path="old.txt")).outcome == "ok"
    await chat.result_of("edit_file", path="old.txt", old="x", new="y")
    assert (workspace / "old.txt").read_bytes() == b"caf\xe9\ny"


lines = st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from(["\n", "\r\n"])), max_size=12)
texts = lines.map(lambda pairs: "".join(map("".join, pairs)))


@given(texts, texts)
def test_restyled_text_says_the_same_and_unchanged_text_is_identical(original, text):
    assert normalized(in_style_of(original, text)) == normalized(text)
    assert in_style_of(original, normalized(original)) == original


@given(texts, texts)
def test_a_diff_applied_to_the_old_text_gives_the_new(before, after):
    old, new, position = before.splitlines(), [], 0
    for row in unified_diff(before, after).splitlines():
        if row.startswith("@@"):
            start = int(re.match(r"@@ -(\d+)", row)[1]) - 1
            new, position = new + old[position:start], start
            continue
        if row[0] != "+":
            assert old[position] == row[1:]
            position += 1
        new += [row[1:]] * (row[0] != "-")
    assert new + old[position:] == after.splitlines()


@pytest.mark.parametrize(
    ("made", "hint"),
    [
        (call("read_file", path="missing"), "does not exist"),
        (call("read_file", path="."), "is a folder"),
        (call("read_file", path="pipe"), "pipe or a device"),
        (call("read_file", path="image.png"), "binary"),
        (call("read_file", path="a\0b"), "failed"),
        (call("read_file", path="loop"), ""),
        (call("read_file", path="x" * 5000), "too long" if sys.version_info < (3, 14) else "exist"),
        (call("read_file", path="twice.txt", offset=9), "only 2 lines"),
        (call("read_file", file="twice.txt"), "read_file takes: path"),
        (call("read_file", path=["a"]), "Wrong arguments"),
        (call("edit_file", path="twice.txt", old="same", new="x"), "more than once"),
        (call("edit_file", path="twice.txt", old="other", new="x"), "is not in"),
        (call("edit_file", path="twice.txt", old="", new="x"), "is empty"),
        (call("write_file", path="twice.txt/under", content=""), "failed"),
        (call("move_file", source="twice.txt", destination="image.png"), "exists"),
        (call("delete_file", path="."), "not empty"),
        (call("grep", pattern="(open"), "pattern is wrong"),
        (call("readfile", path="twice.txt"), 'Did you mean "read_file"?'),
        (call("spawn_team"), "spawn_child"),
        ({"name": "shell", "arguments": '{"command": "rm twice.txt'}, "Nothing ran"),
        ({"name": "read_file", "arguments": "[1]"}, "Nothing ran"),
    ],
    ids=range(21),
)
async def test_a_bad_call_changes_nothing_and_says_what_to_try(chat, workspace, made, hint):
    (workspace / "twice.txt").write_text("same\nsame\n")
    (workspace / "image.png").write_bytes(b"\x89PNG\0\0")
    (workspace / "loop").symlink_to("loop")
    os.mkfifo(workspace / "pipe")
    [step] = await chat.use(made)
    assert (step.status, step.node.status) == ("error", "ok")
    assert hint in step.result.output
    assert (workspace / "twice.txt").read_text() == "same\nsame\n"


async def test_long_files_and_long_lines_can_be_read_to_the_end(chat, workspace):
    text = "".join(f"line {n}\n" for n in range(5000)) + "x" * 50_000 + "\nend"
    (workspace / "long.txt").write_text(text)
    pages, place = [], {}
    while True:
        output = (await chat.result_of("read_file", path="long.txt", **place)).output
        assert len(output) <= 20_000
        page, _, note = re.fullmatch(
            r"(.*?)((?<=x)\n(?=\[Line \d))?(\[Line.*)?", output, re.S
        ).groups()
        pages.append(page)
        if not note:
            break
        place = dict(re.findall(r"(\w+)=(\d+)", note))
    assert "".join(pages) == text


async def test_write_refuses_a_file_that_changed_since_it_was_read(chat, workspace):
    (workspace / "a.txt").write_text("one")
    await chat.result_of("read_file", path="a.txt")
    (workspace / "a.txt").write_text("the user's work")
    assert "has changed" in (await chat.result_of("write_file", path="a.txt", content="x")).output
    assert (workspace / "a.txt").read_text() == "the user's work"
    steps = await chat.use(
        call("read_file", path="a.txt"),
        call("edit_file", path="a.txt", old="work", new="play"),
        call("write_file", path="a.txt", content="mine"),
    )
    assert [step.status for step in steps] == ["ok"] * 3


async def test_a_mask_is_never_written_over_a_secret(chat, workspace):
    (workspace / ".env").write_text(f"KEY={KEY}\nA=1\n")
    masked = (await chat.result_of("read_file", path=".env")).output
    assert (await chat.result_of("write_file", path=".env", content=masked)).outcome == "error"
    assert KEY in (workspace / ".env").read_text()


async def test_searches_skip_what_git_ignores_and_links_that_leave(chat, workspace, tmp_path):
    for name in ("a.py", "b.js", "build/c.py", "src/d.py", "src/gen.py", "src/keep.log", "x.log"):
        (workspace / name).parent.mkdir(exist_ok=True)
        (workspace / name).write_text("first\r\nneedle here\r\n")
    (workspace / ".gitignore").write_bytes(b"\xef\xbb\xbfbuild/\r\n*.log\r\nbad\\\r\n")
    (workspace / "src/.gitignore").write_text("gen.py\n[z-a]\n!keep.log\n")
    (tmp_path / "outside.txt").write_text("needle")
    (workspace / "link.txt").symlink_to(tmp_path / "outside.txt")
    found = (await chat.result_of("grep", pattern="NEEDLE.*here$", ignoreCase=True)).output
    assert found.splitlines() == [
        f"{n}:2: needle here" for n in ("a.py", "b.js", "src/d.py", "src/keep.log")
    ]
    assert "link" not in (await chat.result_of("grep", pattern="needle")).output
    assert (await chat.result_of("glob", pattern="*.{py,js}")).output == "a.py\nb.js\nsrc/d.py"
    assert (await chat.result_of("glob", pattern="**/*.py", path="build")).output == "build/c.py"
    assert "more than 1" in (await chat.result_of("list_dir", limit=1)).output


async def test_a_search_cannot_spell_out_a_secret(chat, workspace):
    (workspace / "a.txt").write_text(f"the value is {KEY}")
    guesses = (
        call("grep", pattern=f"value is ({guess}|.masked)") for guess in ("sk-test", "sk-not")
    )
    right, wrong = (step.output for step in await chat.use(*guesses))
    assert right == wrong and "the value is [masked:" in right


async def test_a_pattern_that_never_ends_is_cut_short(chat, workspace, monkeypatch):
    monkeypatch.setattr("octitui.tools.search.SEARCH_SECONDS", 0.2)
    (workspace / "a.txt").write_text("a" * 80 + "!")
    assert "simpler pattern" in (await chat.result_of("grep", pattern="^(a|aa)+$")).output


async def test_links_are_written_through_but_deleted_as_links(chat, workspace):
    (workspace / "real.txt").write_text("one")
    (workspace / "link.txt").symlink_to("real.txt")
    await chat.use(
        call("edit_file", path="link.txt", old="one", new="two"),
        call("delete_file", path="link.txt"),
        call("move_file", source="real.txt", destination="new/place.txt"),
    )
    assert [path.name for path in workspace.iterdir()] == ["new"]
    assert (workspace / "new/place.txt").read_text() == "two"


async def test_a_file_name_that_is_not_utf8_breaks_nothing(chat, workspace):
    (workspace / os.fsdecode(b"odd\xff.txt")).write_text("needle")
    (workspace / "loop").symlink_to("loop")
    steps = await chat.use(call("list_dir"), call("grep", pattern="needle"))
    assert [step.result.output for step in steps] == ["loop\nodd?.txt", "odd?.txt:1: needle"]


async def test_files_named_with_at_are_attached_from_the_workspace_only(chat, workspace, tmp_path):
    (workspace / "my notes.md").write_text("inside text")
    (workspace / "b.txt").write_text("second text")
    (tmp_path / "private.txt").write_text("outside text")
    await chat.say('See @"my notes.md", @b.txt, @../private.txt and me@example.com')
    sent = chat.model.requests[0]["user"]
    assert "inside text" in sent and "second text" in sent
    assert "outside text" not in sent
