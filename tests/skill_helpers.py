import json
from functools import cache

import pytest
from click.testing import CliRunner

from octitui.cli import octitui as command_line
from octitui.models.embedded.encoder import FILES
from octitui.models.embeddings import DEFAULT_MODEL
from tests.web_service import WebService

ECHO = 'import json, sys\nprint(json.dumps({"result": "got " + json.load(sys.stdin)["query"]}))'
CHOICE = "Choose the skills"
SUBJECTS = """weather recipes flights hotels stocks poems chess bicycles gardening taxes guitars
volcanoes knitting astronomy dentistry football pottery sailing beekeeping origami cheese
dinosaurs insurance yoga plumbing""".split()  # noqa: SIM905


def write_skill(parent, name, description="Does a job.", extra="", body="Do it.", files=None):
    text = f"---\nname: {name}\ndescription: {description}\n{extra}---\n\n{body}\n"
    for path, content in {"SKILL.md": text, **(files or {})}.items():
        (file := parent / name / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
    return parent / name


def write_program(parent, name, description="Does a job.", code=ECHO, extra=""):
    return write_skill(parent, name, description, extra, files={"scripts/invoke.py": code})


def write_many(parent):
    for subject in SUBJECTS:
        write_skill(parent, subject, f"Answers questions about {subject}.")


def cli(*arguments, **options):
    """In this process, which is ten times faster than a new one."""
    return CliRunner().invoke(command_line, list(map(str, arguments)), **options)


def listed():
    return {each["name"]: each for each in reversed(json.loads(cli("list", "--json").stdout))}


def sent_text(request):
    return json.dumps(request["body"]["messages"], ensure_ascii=False)


@cache
def _download():
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository = DEFAULT_MODEL.partition("/")[2]
    for name in FILES:
        try_to_load_from_cache(repository, name) or hf_hub_download(repository, name)


@pytest.fixture
def minilm(workspace):
    _download()


@pytest.fixture
def no_embedder(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "models"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture
def skills(home):
    return home / "skills"


@pytest.fixture
def web():
    with WebService() as service:
        yield service
