import time

import pytest

from octitui.models.http import Http
from octitui.tools import service_calls
from octitui.tools.service_calls import Service, ServiceError
from tests.web_service import Answer, WebService

TOKEN = "123:secret-token"


@pytest.fixture
async def calls(monkeypatch):
    monkeypatch.setattr(service_calls, "RETRY_WAITS", (0.01, 0.01))
    http = Http()
    with WebService() as web:

        async def ask(method, *answers, url=web.url, **options):
            web.on(".*", *answers)
            try:
                return await Service(http, "Shop", [TOKEN]).json(
                    method, f"{url}/{TOKEN}", **options
                )
            except ServiceError as error:
                assert TOKEN not in str(error)
                return str(error)

        yield ask, web.requests
    await http.close()


async def test_a_rate_limit_is_waited_out_even_for_a_send(calls):
    ask, requests = calls
    began = time.monotonic()
    assert await ask("POST", Answer({}, 429, {"Retry-After": "0.3"}), {"id": 1}) == {"id": 1}
    assert time.monotonic() - began >= 0.3 and len(requests) == 2


@pytest.mark.parametrize(
    ("method", "answer", "tries", "said"),
    [
        ("GET", Answer({"error": {"message": "Down"}}, 503), 3, "Shop answered 503: Down."),
        ("GET", Answer(status=0), 3, "broke the connection"),
        ("GET", Answer({"description": f"Bad {TOKEN}"}, 401), 1, "401: Bad [masked:KEY]"),
        ("GET", Answer("<html>Sign in"), 1, "not JSON"),
        ("GET", Answer(b"x" * 2000), 1, "more than 0.001 MB"),
        ("POST", Answer({}, 429), 3, "rate limit. Try again later"),
        ("POST", Answer({}, 429, {"Retry-After": "900"}), 1, "Try again in 900 s"),
        ("POST", Answer({}, 429, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), 1, "again in"),
        ("POST", Answer("<html>Oops", 502), 1, "no reason given. It may have gone through"),
        ("POST", Answer(status=0), 1, "may have gone through"),
        ("POST", lambda request: time.sleep(1), 1, "did not answer in 0.5 s. It may have gone"),
    ],
)
async def test_failures(calls, method, answer, tries, said):
    ask, requests = calls
    assert said in await ask(method, answer, timeout=0.5, max_bytes=1000)
    assert len(requests) >= tries if method == "GET" and tries > 1 else len(requests) == tries


async def test_empty_replies_and_bad_addresses(calls):
    ask, _ = calls
    assert await ask("POST", Answer(status=202)) == {}
    with WebService() as closed:
        pass
    assert "cannot be reached at 127.0.0.1" in await ask("POST", {}, url=closed.url)
    assert "address" in await ask("GET", {}, url="shop")
