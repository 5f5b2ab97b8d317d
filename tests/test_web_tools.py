import gzip
import re

import pytest

from octitui.tools.web import addresses, fetch
from tests.documents import pdf
from tests.helpers import call
from tests.web_service import Answer, WebService

PAGE = """<html><head><title>Tides</title><script>var hidden</script></head><body>
<nav>Menu</nav><p>High water is at <a href="/noon">noon</a>, café [/b].</p></body></html>"""


@pytest.fixture
def web(monkeypatch):
    monkeypatch.setattr(fetch, "RETRY_WAITS", (0.01, 0.01))
    with WebService() as web:
        web.on("GET /page", PAGE)
        yield web


async def fetched(chat, *urls):
    steps = await chat.use(*(call("websearch__fetch", url=url) for url in urls))
    return [step.result.output for step in steps]


async def test_fetching(chat, web):
    latin = {"Content-Type": "text/plain; charset=iso-8859-1"}
    web.on("GET /moved", Answer(status=302, headers={"Location": "page"}))
    web.on("GET /loop", Answer(status=302, headers={"Location": "/loop"}))
    web.on("GET /paper", Answer(status=503), Answer(status=429), pdf("On tides"))
    web.on("GET /old", Answer("café".encode("latin-1"), headers=latin))
    web.on(
        "GET /bomb", Answer(gzip.compress(b"a" * 6_000_000), headers={"Content-Encoding": "gzip"})
    )
    web.on("GET /image", Answer(b"\x89PNG", headers={"Content-Type": "image/png"}))
    names = "moved", "paper", "old", "loop", "bomb", "image", "absent"
    page, paper, old, *failures = await fetched(chat, *(f"{web.url}/{name}" for name in names))
    text = f"# Tides\n\nHigh water is at [noon]({web.url}/noon), café [/b]."
    assert (page, paper, old) == (f"[Redirected to {web.url}/page]\n{text}", "On tides", "café")
    for failure, said in zip(failures, ("5 times", "5 MB", "image/png", "404"), strict=True):
        assert said in failure
    assert "not an http or https address" in (await fetched(chat, "file:///no/such/file"))[0]


async def test_a_long_page_is_read_in_parts_and_fetched_once(chat, web):
    web.on("GET /long", Answer(b"word " * 6000 + b"end", headers={"Content-Type": "text/plain"}))
    [first] = await fetched(chat, f"{web.url}/long")
    offset = int(re.search(r"offset=(\d+)", first)[1])
    rest = await chat.result_of("websearch__fetch", url=f"{web.url}/long", offset=offset)
    assert first[:offset] + rest.output == "word " * 6000 + "end" and len(web.requests) == 1


async def test_a_private_address_asks_and_a_rule_opens_one_origin(open_chat, web):
    chat, port = await open_chat(), web.server_port
    for output in await fetched(
        chat, *(f"http://{h}:{port}/page" for h in ("127.0.0.1", "localhost"))
    ):
        assert "on this machine or its private network" in output
    assert not web.requests
    chat.configure(f'permissions: {{allow: ["websearch__fetch({web.url}/*)"]}}')
    with WebService() as other:
        web.on("GET /away", Answer(status=302, headers={"Location": other.url}))
        page, away = await fetched(chat, f"{web.url}/page", f"{web.url}/away")
    assert "Tides" in page and "a private address" in away and not other.requests


async def test_a_public_page_cannot_lead_to_a_private_one(open_chat, web, monkeypatch):
    """127.0.0.2 stands for the internet here."""
    monkeypatch.setattr(addresses, "is_public", lambda address: address == "127.0.0.2")
    chat = await open_chat()
    with WebService(host="127.0.0.2") as public:
        public.on("GET /page", PAGE)
        public.on("GET /away", Answer(status=307, headers={"Location": f"{web.url}/page"}))
        page, away = await fetched(chat, f"{public.url}/page", f"{public.url}/away")
    # A name that is public while the call is judged, and private when it runs.
    monkeypatch.setattr(
        addresses, "is_public", lambda address, left=[True]: bool(left and left.pop())
    )
    [rebound] = await fetched(chat, f"{web.url}/page")
    assert "Tides" in page and "a private address" in away and "a private address" in rebound
    assert not web.requests


def test_which_addresses_are_public():
    private = "127.0.0.1 10.1.2.3 192.168.0.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 ::1 ::"
    private += (
        " fe80::1%eth0 fd00::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::10.0.0.1"
    )
    assert list(filter(addresses.is_public, private.split())) == []
    assert all(map(addresses.is_public, ["93.184.216.34", "2606:4700::1", "::ffff:93.184.216.34"]))


async def test_a_fetch_asks_after_a_credential_file_was_read(chat, web, workspace):
    (workspace / ".env").write_text("A=b")
    await chat.result_of("read_file", path=".env")
    assert "credential file" in (await fetched(chat, f"{web.url}/page"))[0] and not web.requests


async def test_searching_through_searxng(chat, web):
    chat.configure(f"web: {{searxngUrl: '{web.url}/'}}")
    hits = [
        {"title": f"Hit {n}", "url": f"https://example.com/{n}", "content": "Text"} for n in (1, 2)
    ]
    down = {"results": [], "unresponsive_engines": [["brave", "timeout"]]}
    web.on("GET /search", {"results": hits}, {"results": []}, down, Answer("<html>", 403))
    steps = await chat.use(*[call("websearch__search", query="a&b=c", limit=1)] * 4)
    found, none, failed, refused = (step.result.output for step in steps)
    assert found == "Hit 1\nhttps://example.com/1\nText" and "Nothing was found" in none
    assert "brave" in failed and "search.formats" in refused
    assert web.requests[0].query == {"q": "a&b=c", "format": "json"}


async def test_searching_with_no_key(chat, web, monkeypatch):
    from ddgs.engines import ENGINES

    engine = ENGINES["text"]["duckduckgo"]
    monkeypatch.setitem(ENGINES, "text", {"duckduckgo": engine})
    monkeypatch.setattr(engine, "search_url", f"{web.url}/html")
    result = '<div class="result__body"><h2>Tides</h2><a href="https://example.com/">Noon</a></div>'
    web.on("(GET|POST) /html", result, Answer("", 202))
    search = call("websearch__search", query="tides")
    found, limited = (step.result.output for step in await chat.use(search, search))
    assert found == "Tides\nhttps://example.com/\nNoon" and "limiting requests" in limited
    chat.configure("web: {backend: duckduck}")
    assert "Use one of: duckduckgo" in (await chat.use(search))[0].result.output
    assert len(web.requests) == 2
