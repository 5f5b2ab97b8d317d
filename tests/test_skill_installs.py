"""Installing and syncing skills and ratings, importing settings, and updating octitui."""
# ruff: noqa: F811  the fixtures are imported

import asyncio
import io
import json
import stat
import subprocess
import zipfile

import pytest

from octitui import Engine
from octitui.cli.update import find_update
from octitui.errors import SetupError
from octitui.skills.installing import is_newer
from octitui.skills.syncing import export
from octitui.tools import service_calls
from tests.skill_helpers import cli, listed, skills, web, write_program, write_skill  # noqa: F401
from tests.web_service import Answer


def skill_md(name, version="1.0.0"):
    rest = f"version: {version}\nrequires: {{env: [SKY_KEY]}}"
    return f"---\nname: {name}\ndescription: Version {version}.\n{rest}\n---\nGo."


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def link():
    info = zipfile.ZipInfo("scripts/link")
    info.external_attr = (stat.S_IFLNK | 0o777) << 16
    return info


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def hub(web, home, monkeypatch):
    monkeypatch.setattr(service_calls, "RETRY_WAITS", (0.01, 0.01))
    (home / "config.yaml").write_text(f"clawhub: {{url: '{web.url}'}}")
    web.on("GET /.well-known/clawhub.json", {"apiBase": f"{web.url}/base"})
    archives = {}

    def publish(slug, version="1.0.0", archive=None, **moderation):
        details = {
            "skill": {"slug": slug},
            "latestVersion": {"version": version},
            "moderation": moderation or None,
        }
        web.on(f"GET /base/api/v1/skills/{slug}", details)
        files = {
            "SKILL.md": skill_md(slug, version),
            "scripts/go.sh": "#!/bin/sh\n",
            "_meta.json": "{}",
        }
        archives[slug, version] = zipped(files) if archive is None else archive

    web.on(
        "GET /base/api/v1/download",
        lambda r: archives.get((r.query["slug"], r.query["version"]), Answer("no", 404)),
    )
    web.publish = publish
    return web


def test_add_shows_what_a_skill_needs_and_records_its_origin(hub, skills):
    hub.publish("sky", "1.0.0")
    hub.publish("sky", "2.0.0")
    done = cli("add", "@someone/sky", "--version", "1.0.0")
    assert "scripts/go.sh" in done.stderr and "SKY_KEY" in done.stderr and done.exit_code == 0
    origin = json.loads((skills / "sky/.clawhub/origin.json").read_text())
    assert (
        origin.items()
        >= {"version": 1, "registry": hub.url, "slug": "sky", "installedVersion": "1.0.0"}.items()
    )
    assert hub.requests[-1].query["ownerHandle"] == "someone"
    assert (skills / "sky/scripts/go.sh").stat().st_mode & stat.S_IXUSR
    assert (
        "--force" in cli("add", "sky").stderr and listed()["sky"]["description"] == "Version 1.0.0."
    )
    assert cli("remove", "sky").exit_code == 0 and "sky" not in listed()
    assert "skill off qr-code" in cli("remove", "qr-code").stderr


@pytest.mark.parametrize(
    ("archive", "why"),
    [
        (lambda: zipped({"SKILL.md": "x", "../out": ""}), "out of its folder"),
        (lambda: zipped({"SKILL.md": "x", "/tmp/out": ""}), "out of its folder"),
        (lambda: zipped({"SKILL.md": "x", "a\\b": ""}), "out of its folder"),
        (lambda: zipped({"SKILL.md": "x", link(): "elsewhere"}), "link"),
        (lambda: zipped({"SKILL.md": "x", "big": bytes(50_000_001)}), "50 MB"),
        (lambda: zipped({"SKILL.md": skill_md("sky")})[:-30], "cut off"),
        (lambda: zipped({"README.md": "x"}), "no SKILL.md"),
        (lambda: zipped({"SKILL.md": b"\xff\xfe"}), "UTF-8"),
        (lambda: Answer("pending", 423), "still scanning"),
        (lambda: Answer(status=0), "broke the connection"),
        (
            lambda: Answer({"matches": [{"ownerHandle": "a"}, {"ownerHandle": "b"}]}, 409),
            "@a/sky, @b/sky",
        ),
    ],
)
def test_a_bad_download_leaves_the_installed_version_as_it_was(hub, skills, home, archive, why):
    before = contents(write_skill(skills, "sky").parent)
    hub.publish("sky", "2.0.0", archive())
    done = cli("add", "sky", "--force")
    assert done.exit_code == 1 and why in done.stderr and contents(skills) == before
    assert not list(home.glob("cache/skill-*")) and not list(home.rglob("out"))


def test_malware_is_refused_and_a_suspicious_skill_needs_a_yes(hub):
    hub.publish("bad", isMalwareBlocked=True)
    hub.publish("odd", isSuspicious=True)
    assert "malware" in cli("add", "bad", "--yes").stderr
    assert "suspicious" in cli("add", "odd").stderr and not {"bad", "odd"} & set(listed())
    assert cli("add", "odd", "--yes").exit_code == 0


def test_a_github_backed_skill_is_taken_from_its_path_after_a_rate_limit(hub, skills):
    hub.publish(
        "sky",
        archive={
            "sourceRef": "public-github",
            "path": "all/sky",
            "archiveUrl": f"{hub.url}/repo.zip",
        },
    )
    files = {
        "r-1/all/sky/SKILL.md": skill_md("sky"),
        "r-1/all/skyline/SKILL.md": "other",
        link(): "x",
    }
    hub.on("GET /repo.zip", Answer("slow down", 429, {"Retry-After": "0"}), zipped(files))
    assert cli("add", "sky").exit_code == 0
    assert sorted(path.name for path in contents(skills)) == ["SKILL.md", "origin.json"]


def test_sync_updates_by_number_keeps_history_and_spares_local_edits(hub, skills):
    for name in ("sky", "mine", "gone"):
        hub.publish(name, "1.9.0")
        cli("add", name)
        hub.publish(name, "1.10.0")
    hub.on("GET /base/api/v1/skills/gone", Answer("removed", 410))
    (skills / "mine/SKILL.md").write_text(skill_md("mine", "my own"))
    (skills / "sky/.evolution").mkdir()
    (skills / "sky/.evolution/signals.jsonl").write_text("kept")
    before = contents(skills)
    assert "1.9.0 → 1.10.0" in cli("sync", "--check").stdout and contents(skills) == before
    done = cli("sync")
    assert (
        "local edits" in done.stdout
        and "gone has been removed" in done.stderr
        and done.exit_code == 1
    )
    assert [listed()[n]["description"] for n in ("sky", "mine", "gone")] == [
        "Version 1.10.0.",
        "Version my own.",
        "Version 1.9.0.",
    ]
    assert (skills / "sky/.evolution/signals.jsonl").read_text() == "kept"
    cli("sync", "--force")
    assert listed()["mine"]["description"] == "Version 1.10.0."
    assert is_newer("v2", "2.0.0-rc1") and not is_newer("1.0", "1.0.0")


def test_sync_updates_a_renamed_folder_in_place_and_keeps_the_listed_requests(hub, skills):
    hub.publish("sky", "1.0.0")
    cli("add", "sky")
    folder = (skills / "sky").rename(skills / "my-sky")
    (folder / "evals").mkdir()
    (folder / "evals/triggers.json").write_text("[]")
    hub.publish("sky", "2.0.0")
    cli("sync")
    assert list(skills.iterdir()) == [folder] and "2.0.0" in (folder / "SKILL.md").read_text()
    assert (folder / "evals/triggers.json").read_text() == "[]"


def test_a_category_is_read_from_every_page_and_confirmed_first(hub):
    pages = {
        None: {
            "items": [{"slug": "sky", "topics": ["Weather"]}, {"slug": "tax"}],
            "nextCursor": "b",
        },
        "b": {"items": [], "nextCursor": "c"},
        "c": {"items": [{"slug": "rain", "topics": ["weather"]}], "nextCursor": None},
    }
    hub.on("GET /base/api/v1/skills", lambda request: pages[request.query.get("cursor")])
    hub.publish("sky")
    hub.publish("rain")
    assert "2 skills not installed" in cli("sync", "--category", "weather").stderr
    assert (
        "would be added" in cli("sync", "--category", "weather", "--dry-run").stdout
        and "sky" not in listed()
    )
    cli("sync", "--category", "weather", "--yes")
    assert {"sky", "rain"} <= set(listed()) and "tax" not in listed()


def git(folder, *arguments):
    identity = "-c", "user.name=t", "-c", "user.email=t@example.org"
    return subprocess.run(
        ["git", "-C", folder, *identity, *arguments], check=True, capture_output=True, text=True
    ).stdout.strip()


@pytest.fixture
def repository(tmp_path):
    for name in ("one", "two"):
        write_program(tmp_path / "repo/skills", name)
    for step in (["init"], ["add", "."], ["commit", "-m", "First"]):
        git(tmp_path / "repo", *step)
    return tmp_path / "repo"


def test_add_takes_a_git_url_a_folder_and_a_pack(repository, skills, tmp_path):
    assert cli("add", repository.as_uri(), "--skill", "two").exit_code == 0
    assert cli("add", write_skill(tmp_path, "three")).exit_code == 0
    cli("skill", "pack", repository / "skills/one")
    assert cli("add", "one.skill").exit_code == 0
    assert sorted(path.name for path in skills.iterdir()) == ["one", "three", "two"]
    assert (skills / "one/scripts/invoke.py").exists()


def test_update_looks_only_where_this_copy_came_from(repository, tmp_path):
    def look(**source):
        return asyncio.run(find_update(source))

    git(tmp_path, "clone", repository, "copy")
    checkout = {"url": (tmp_path / "copy").as_uri(), "dir_info": {"editable": True}}
    from_git = {
        "url": repository.as_uri(),
        "vcs_info": {"vcs": "git", "commit_id": git(repository, "rev-parse", "HEAD")},
    }
    assert look(**checkout) is None and look(**from_git) is None
    git(repository, "commit", "--allow-empty", "-m", "Second")
    assert "1 new commit" in look(**checkout).about
    assert look(**from_git).commands[0][-1] == f"octitui @ git+{repository.as_uri()}"
    with pytest.raises(SetupError, match="does not say where"):
        look()


def test_cloud_sync_adds_replaces_older_ones_and_checks_names(web, skills, tmp_path, monkeypatch):
    async def exported():
        async with Engine.open(home=tmp_path / "other") as other:
            for name in ("new", "old", "same"):
                folder = write_program(
                    tmp_path / "other/skills", name, "Theirs.", extra="version: 2.0\n"
                )
                (folder / "scripts/.env").write_text("A=1")
            return export(other.skills, ["new", "old", "same"])

    reply = asyncio.run(exported())
    reply["skills"] += [
        {"name": "../up", "skillMd": "x"},
        {"name": "sly", "skillMd": "x", "scripts": {"../../x": ""}},
    ]
    web.on("GET /agent/skills/export", reply)
    write_skill(skills, "old", "Mine.", "version: 1.0\n")
    (skills / "old/table.csv").write_text("not in an export")
    write_skill(skills, "same", "Mine.", "version: 2.0\n")
    monkeypatch.setenv("OCTITUI_CLOUD_KEY", "ak_test")
    done = cli("sync", "--cloud-url", web.url)
    assert [listed()[name]["description"] for name in ("new", "old", "same")] == [
        "Theirs.",
        "Theirs.",
        "Mine.",
    ]
    assert [path.name for path in (skills / "new/scripts").iterdir()] == ["invoke.py"]
    assert (skills / "old/table.csv").read_text() == "not in an export"
    assert done.exit_code == 1 and "../up:" in done.stderr and "sly:" in done.stderr
    assert (
        web.requests[0].headers["Authorization"] == "Bearer ak_test"
        and len(list(skills.iterdir())) == 3
    )


def test_ratings_sum_over_devices_however_often_they_sync(web, tmp_path, monkeypatch):
    gists = []

    def create(request):
        gists.append(request.json | {"id": "g1"})
        return gists[0]

    async def use():
        async with Engine.open() as engine:
            await engine.skills.records.add_run("qr-code", True, 10, 0)
            await engine.skills.rate("qr-code", True, "private comment", query="private request")

    web.on("GET /gists", lambda _: gists)
    web.on("POST /gists", create)
    web.on("GET /gists/g1", lambda _: gists[0])
    web.on(
        "PATCH /gists/g1",
        lambda request: gists[0]["files"].update(request.json["files"]) or gists[0],
    )
    assert "GITHUB_TOKEN" in cli("sync", "--ratings").stderr
    monkeypatch.setenv("GITHUB_TOKEN", "token-for-tests-1")
    for number, device in enumerate("ababab"):
        monkeypatch.setenv("OCTITUI_HOME", str(tmp_path / device))
        if number < 2:
            cli("config", "set", "rating.apiUrl", web.url)
            asyncio.run(use())
        assert cli("sync", "--ratings").exit_code == 0
    assert (listed()["qr-code"]["invocations"], listed()["qr-code"]["rating"]) == (2, 3.2)
    [gist] = gists
    assert not gist["public"] and len(gist["files"]) == 2 and "private" not in json.dumps(gist)
    assert "gistId: g1" in (tmp_path / "b/config.yaml").read_text()


def test_connect_openclaw_takes_the_primary_providers_last_good_key(home, tmp_path):
    assert cli("connect", "openclaw").exit_code == 1
    (agent := tmp_path / "user/.openclaw/agents/main/agent").mkdir(parents=True)
    (agent.parents[2] / "openclaw.json").write_text(
        "// mine\n{agents: {defaults: {model: {primary: 'openrouter/a/b',}}}}"
    )
    assert "config set OPENROUTER_API_KEY" in cli("connect", "openclaw").stderr
    profiles = {
        "o": {"type": "oauth", "provider": "openrouter", "key": "no"},
        "x": {"type": "api_key", "provider": "openai", "key": "other"},
        "a": {"type": "api_key", "provider": "openrouter", "key": "stale"},
        "b": {"type": "api_key", "provider": "openrouter", "key": "good"},
    }
    (agent / "auth-profiles.json").write_text(
        json.dumps({"profiles": profiles, "lastGood": {"openrouter": "b"}})
    )
    (agent / "models.json").write_text(
        '{"providers": {"openrouter": {"baseUrl": "http://127.0.0.1:9/v1"}}}'
    )
    assert cli("connect", "openclaw").exit_code == 0
    assert (
        home / ".env"
    ).read_text() == "OPENROUTER_API_KEY='good'\nOPENROUTER_API_BASE='http://127.0.0.1:9/v1'\n"
    assert "everyday: openrouter/a/b" in (home / "config.yaml").read_text()
