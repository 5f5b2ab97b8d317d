import asyncio
import json
import random
import shutil
import socket
import subprocess
import sys
import threading
import zlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from octitui.knowledge import keywords
from tests.documents import pdf, word
from tests.helpers import KEY, OCTITUI, call, octitui, until
from tests.web_service import Answer, WebService

DOCS = {
    "pets.md": "# Pets\n\n## Feeding\n\nThe dog gets two cups of kibble at dawn.\n",
    "filler.txt": "What is it that they do, and how is it that we are to be there?",
    "codes.html": "<h1>Faults</h1><p>E4172 means a blocked pump. 水泵堵塞了。</p>",
    "lease.pdf": pdf("Terms", "The tenant pays rent on the first of each month."),
    "fees.docx": word("Harbour", "Berths are let by the metre.", ["Mooring", "40"]),
    "scan.pdf": pdf(""),
    "main.py": "kibble = 1",
    ".hidden/more.md": "kibble",
}


def write(files, folder="docs"):
    for name, content in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def sections(name, number):
    return {f"{name}.md": "".join(f"# S{n}\n\n{name} item{n}\n\n" for n in range(number))}


class Provider(WebService):
    """Embeds a text by its last two words alone, so each passage can be asked for exactly."""

    dimensions = 384

    def vectors(self, request):
        def vector(text):
            dice = random.Random(zlib.crc32(" ".join(text.split()[-2:]).encode()))
            return [round(dice.gauss(0, 1), 2) for _ in range(self.dimensions)]

        rows = enumerate(map(vector, request.json["input"]))
        return {"data": [{"index": index, "embedding": row} for index, row in rows]}

    @property
    def embedded(self):
        return [text for each in self.requests for text in each.json["input"] if "\n" in text]


@pytest.fixture
def provider(home, monkeypatch):
    with Provider() as provider:
        provider.on("POST /embeddings", provider.vectors)
        monkeypatch.setenv("HOSTED_VLLM_API_BASE", provider.url)
        (home / "config.yaml").write_text("lanes: {embedding: hosted_vllm/small}")
        yield provider


async def first(library, query, mode="semantic"):
    hits, note = await library.search(query, 1, mode)
    assert not note
    return hits[0].text if hits else None


def test_the_command_line_with_the_real_model():
    write(DOCS)
    indexed = octitui("knowledge", "index", "docs")
    assert (indexed.returncode, indexed.stdout) == (0, "Indexed 5 files, 1 skipped.\n")
    assert "Skipped docs/scan.pdf: It has no text" in indexed.stderr
    found = octitui("knowledge", "search", "--json", "what is it that the puppy eats?")
    best = json.loads(found.stdout)[0]
    assert (Path(best["path"]).name, best["trail"], best["line"]) == (
        "pets.md",
        "Pets › Feeding",
        5,
    )
    assert "kibble" in best["text"] and 0 < best["score"] < 1
    assert (
        octitui("knowledge", "index", "docs").stdout == "Indexed 0 files, 5 unchanged, 1 skipped.\n"
    )
    absent = octitui("knowledge", "index", "nowhere")
    assert absent.returncode == 2 and "nowhere does not exist" in absent.stderr


async def test_an_agent_indexes_searches_reads_and_forgets(chat):
    write(DOCS | {"keys.md": f"The pump's key is {KEY}.", "private.md": "E4172 is my secret."})
    await chat.engine.embedder.fetch()
    chat.configure("permissions: {deny: ['read_file(docs/private.md)']}")
    steps = await chat.use(
        call("knowledge__search", query="rent"),
        call("knowledge__index", path="docs"),
        call("knowledge__search", query="when is my flat's payment due?", limit=1),
        call("knowledge__search", query="E4172", limit=1),
        call("knowledge__search", query="堵塞", mode="keyword"),
        call("knowledge__read", path="docs/fees.docx"),
        call("knowledge__forget", path="docs/lease.pdf"),
        call("knowledge__index", path="docs"),
        call("knowledge__search", query="tenant", mode="keyword"),
        call("knowledge__stats"),
    )
    empty, indexed, rent, code, chinese, read, _, _, gone, stats = (s.result.output for s in steps)
    assert "Nothing is indexed" in empty and "docs/private.md: A rule" in indexed
    assert rent == "[docs/lease.pdf, page 2]\nThe tenant pays rent on the first of each month."
    assert code.startswith("[docs/codes.html] Faults\nE4172") and chinese == code
    assert read == "## Harbour\n\nBerths are let by the metre.\n\nMooring | 40"
    assert gone == "Nothing matches." and "5 files, 5 passages" in stats
    stored = b"".join(path.read_bytes() for path in chat.engine.config.paths.home.glob("know*"))
    assert KEY.encode() not in stored and b"my secret" not in stored


async def test_only_what_changed_is_embedded_again(provider, chat):
    write(sections("a", 3) | sections("b", 2) | sections("c", 1))
    library = await chat.engine.knowledge.open()
    await library.index(["docs"])
    Path("docs/a.md").write_text("# New\n\na fresh\n\n# S1\n\na item1\n")
    Path("docs/b.md").unlink()
    provider.requests.clear()
    assert str(await library.index()) == "Indexed 1 file, 1 unchanged, 1 removed."
    assert provider.embedded == ["a › New\na fresh"]
    hits = (await library.search("a item1", 9)).hits
    assert hits[0].line == 7 and {hit.text for hit in hits} == {"a item1", "a fresh", "c item0"}
    Path("docs/c.md").write_text("c item0 was edited")
    assert await first(library, "item0", "keyword") == "c item0 was edited"
    shutil.move("docs", "unmounted")
    assert "It is not there" in str((await library.index()).skipped)
    assert await first(library, "a fresh") == "a fresh"


async def test_an_ignored_folder_that_was_named_survives_an_update_of_its_parent(provider, chat):
    write({".gitignore": "built/", "a.md": "one", "built/b.md": "two"})
    library = await chat.engine.knowledge.open()
    for paths in (["docs"], ["docs/built"], ["docs"], []):
        report = await library.index(paths, wait=False)
    assert str(report) == "Indexed 0 files, 2 unchanged."


async def test_any_text_is_a_plain_query(provider, chat):
    write({"a.md": 'near "quoted" col:umn x* AND (y) -z ^ os.path'})
    library = await chat.engine.knowledge.open()
    await library.index(["docs"], wait=False)
    for query in ('"quoted', "col:umn", "NEAR(", "AND", "x* OR", "-z", "{body}: ^os.path", "y\0'"):
        assert await first(library, query, "keyword"), query
    queries = []
    settings(max_examples=60)(given(st.text())(lambda query: queries.append(query)))()
    for query in queries:
        assert set(await keywords.match(library.store.database, query, 5)) <= {1}


async def test_a_word_with_vowel_signs_is_one_word(provider, chat):
    write({"a.md": "किताब मेज़ पर है", "b.md": "त ब क"})
    library = await chat.engine.knowledge.open()
    await library.index(["docs"], wait=False)
    assert len(await keywords.match(library.store.database, "किताब", 5)) == 1


async def test_common_words_still_find_and_rank(provider, chat, monkeypatch):
    monkeypatch.setattr(keywords, "MAX_SCORED", 3)
    write({f"{n}.md": ("red", "blue", "grey", "white")[n % 4] for n in range(20)})
    write({"both.md": "red blue", "rare.md": "teal", "rarer.md": "teal red"})
    library = await chat.engine.knowledge.open()
    await library.index(["docs"], wait=False)
    assert await first(library, "blue red", "keyword") == "red blue"
    assert await first(library, "red teal", "keyword") == "teal red"


async def test_a_new_embedding_model_loses_nothing(provider, open_chat, home):
    write(sections("a", 70))
    await (await (await open_chat()).engine.knowledge.open()).index(["docs"])
    (home / "config.yaml").write_text("lanes: {embedding: hosted_vllm/large}")
    provider.dimensions = 768
    chat = await open_chat()
    output = (await chat.result_of("knowledge__search", query="item7", limit=1)).output
    change = "has changed from hosted_vllm/small to hosted_vllm/large. 70 passages"
    assert change in chat.notices[0] and change in output and "a item7" in output
    assert len(provider.embedded) == 70
    await chat.command("/index")
    library = await chat.engine.knowledge.open()
    assert await first(library, "a item33") == "a item33"
    provider.dimensions = 128  # another model behind the same name
    assert "with 768 dimensions" in (await library.search("item7")).note
    await library.index()
    assert await first(library, "a item34") == "a item34"


async def test_without_a_model_it_searches_by_keyword_and_says_so(open_chat, monkeypatch, tmp_path):
    write(DOCS)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    library = await (await open_chat()).engine.knowledge.open()
    assert "Search by meaning is not up to date" in (await library.index(["docs"])).note
    hits, note = await library.search("kibble")
    assert len(hits) == 1 and "keyword only" in note


async def all_are_found(library, texts):
    """By Chroma itself: nothing is left for the direct comparison."""
    for text in texts:
        assert await first(library, text) == text
        assert not library.vectors.is_chroma_behind


async def test_a_killed_run_resumes_and_a_damaged_index_is_rebuilt(provider, chat, home):
    write(sections("a", 200))
    release = threading.Event()
    provider.on(
        "POST /embeddings", *[provider.vectors] * 2, lambda _: release.wait() and Answer(status=0)
    )
    with subprocess.Popen([*OCTITUI, "knowledge", "index", "docs"]) as run:
        await until(lambda: len(provider.requests) == 3)
        run.kill()
    release.set()
    provider.on("POST /embeddings", provider.vectors)
    provider.requests.clear()
    library = await chat.engine.knowledge.open()
    assert str(await library.index(["docs"])) == "Indexed 0 files, 1 unchanged."
    assert len(provider.embedded) == 200 - 128
    (home / "chroma/chroma.sqlite3").write_bytes(b"junk" * 500)
    (home / "chroma/stamp").write_text("another process wrote")
    hits, note = await library.search("item5")
    assert hits[0].text == "a item5" and "keyword only" in note
    assert await first(library, "a item6") == "a item6"
    await asyncio.gather(*library.running)
    await all_are_found(library, ["a item0", "a item199"])
    assert len(provider.embedded) == 200 - 128


async def test_two_processes_index_and_search_at_once(provider, chat):
    provider.dimensions, names = 32, ("left", "right", "shared")
    for name in names:
        write(sections(name, 400), name)
    library = await chat.engine.knowledge.open()
    write(sections("first", 1))
    await library.index(["docs"])
    runs = [subprocess.Popen([*OCTITUI, "knowledge", "index", n, "shared"]) for n in names[:2]]
    while any(run.poll() is None for run in runs):
        assert (await library.search("first item0", 1)).hits[0].text == "first item0"
        await asyncio.sleep(0.05)
    assert [run.returncode for run in runs] == [0, 0]
    await asyncio.gather(*library.running)
    texts = [f"{name} item{n}" for name in names for n in range(400)]
    assert len(provider.embedded) == len(texts) + 1
    assert sum(source.passages for source in await library.sources()) == len(texts) + 1
    vectors = await chat.engine.embedder.embed(texts)
    for vector in vectors:
        assert max((await library.vectors.nearest(vector, 1)).values()) > 0.999
        assert not library.vectors.is_chroma_behind


async def test_a_chroma_server(provider, chat, home, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = (home / "config.yaml").read_text()
    chat.configure(f"{settings}\nknowledge: {{chromaUrl: 'http://127.0.0.1:{port}'}}")
    write(sections("a", 5))
    library = await chat.engine.knowledge.open()
    assert "Check knowledge.chromaUrl" in (await library.index(["docs"])).note
    program = Path(sys.executable).with_name("chroma")
    command = [
        program,
        "run",
        "--path",
        tmp_path / "server",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            with socket.socket() as probe:
                await until(lambda: probe.connect_ex(("127.0.0.1", port)) == 0)
            assert not (await library.index()).note
            await all_are_found(library, ["a item0", "a item4"])
        finally:
            server.kill()
    assert not (home / "chroma").exists()


async def test_notes(provider, open_chat, home):
    chat = await open_chat()
    steps = await chat.use(
        call("notes__write", name="Trips/Oslo", content="Ferry at nine. #travel/norway"),
        call("notes__write", name="Plans", content="See [[oslo|the trip]]. #todo"),
        call("notes__write", name="trips/oslo.md", content="Ferry at ten. #travel/norway"),
        call("notes__read", name="OSLO"),
        call("notes__list", tag="#travel"),
        call("notes__search", query="ferry", limit=1),
        call("notes__capture", text="Buy tickets"),
        call("notes__write", name="../config", content=""),
        call("notes__delete", name="Plans"),
    )
    _, _, replaced, read, listed, found, _, outside, _ = (step.result.output for step in steps)
    assert Path(replaced.split(" is in ")[1][:-1]).read_text().startswith("Ferry at nine")
    assert read == "Ferry at ten. #travel/norway\n\n[Linked from: Plans]"
    assert listed == "Trips/Oslo #travel/norway" and found.startswith(
        "[Trips/Oslo:1]\nFerry at ten"
    )
    assert "cannot name a note" in outside and steps[-1].status == "denied"
    assert "Added to" in await chat.command("/capture Pack\nboots")
    [today] = (home / "notes/daily").iterdir()
    assert [line[8:] for line in today.read_text().splitlines()[2:4]] == ["Buy tickets", "Pack"]
    assert "boots" in (await chat.result_of("knowledge__search", query="boots", limit=1)).output


async def test_the_pane_and_the_list_of_families(provider, open_app):
    write(DOCS | {"[odd] .md": "[/b] kibble"})
    async with open_app(size=(80, 24)) as app:
        await app.send("/knowledge")
        await app.sees("a add")
        await app.press("a")
        await app.send("docs")
        await app.sees("6 files")
        await app.sees("It has no text")
        await app.press("tab")
        app.burst(["tenant"])
        await app.sees("lease.pdf, page 2")
        await app.press("tab", "m", "m")
        await app.sees("─ 1 hit ─")
        await app.press("enter")
        await app.sees("Page 2")
        await app.press("escape", "x", "enter")
        await app.sees("Forgot 1 file")
        await app.send("/knowledge kibble")
        await app.sees("docs/[odd] .md:1")
        await app.press("escape")
        await app.send("/tools")
        await app.sees("✓ knowledge")
        await app.press("pagedown")
        await app.sees("○ microsoft365")


def test_doctor_names_each_step(model, home):
    (home / "mcp.json").write_text('{"mcpServers": {"gone": {"command": "no-such-program"}}}')
    checked = octitui("doctor", "-m", "openai/scripted")
    assert checked.returncode == 1 and '✗ The MCP server "gone" failed' in checked.stdout
    assert "✓ Tools: filesystem, shell, git" in checked.stdout and "sandbox" in checked.stdout
    assert "! google-workspace is not set up. Make a Desktop OAuth client" in checked.stdout
