import os
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from octitui import Engine
from octitui.agent import gate
from octitui.config.paths import Paths
from octitui.config.secrets import is_secret
from octitui.tui.app import OctituiApp
from tests.docker_image import usable_image
from tests.helpers import KEY, MODEL, Chat, Driver
from tests.scripted_model import ScriptedModel

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """Each test has its own home and folder, and can reach no real provider."""
    for name in list(os.environ):
        if is_secret(name) or name.endswith(("_API_BASE", "_BASE_URL")):
            monkeypatch.delenv(name)
    for name in ("OCTITUI_MODEL", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    for name, folder in (("HF_HOME", ".cache/huggingface"), ("DOCKER_CONFIG", ".docker")):
        monkeypatch.setenv(name, os.environ.get(name) or str(Path.home() / folder))
    monkeypatch.setenv("HOME", str(tmp_path / "user"))  # other programs' skills live there
    monkeypatch.setenv("OCTITUI_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("OLLAMA_API_BASE", "http://127.0.0.1:9")
    monkeypatch.setattr(gate, "RETRY_WAITS", (0.01, 0.01, 0.01))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


@pytest.fixture
def home(workspace):
    return Paths.find().home


@pytest.fixture
def sandbox_image(workspace, monkeypatch):
    monkeypatch.setenv("OCTITUI_SANDBOX_IMAGE", usable_image())
    return usable_image()


@pytest.fixture
def model(workspace, monkeypatch):
    with ScriptedModel([]) as server:
        monkeypatch.setenv("OPENAI_API_BASE", f"{server.url}/v1")
        monkeypatch.setenv("ANTHROPIC_API_BASE", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        yield server


@pytest.fixture
async def open_chat(model):
    async with AsyncExitStack() as stack:

        async def open_chat(name=MODEL, session=None, **options):
            engine = await stack.enter_async_context(Engine.open(name, **options))
            opened = await engine.open_session(session) if session else engine.new_session()
            return Chat(engine, opened, model)

        yield open_chat


@pytest.fixture
async def chat(open_chat):
    """Approves whatever would ask."""
    return await open_chat(yes=True)


@pytest.fixture
def open_app(open_chat):
    """`async with open_app() as app:` drives the real app with keys."""

    def open_app(size=(120, 40), **options):
        async def build():
            chat = await open_chat(attended=True, **options)
            return OctituiApp(chat.engine, chat.session)

        return Driver.running(build, size)

    return open_app
