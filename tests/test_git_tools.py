import asyncio
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from octitui.processes.git import git as run_git
from tests.helpers import call, until
from tests.roles import as_role
from tests.web_service import Answer, WebService


def git(*arguments):
    return subprocess.run(["git", *arguments], check=True, capture_output=True, text=True).stdout


@pytest.fixture(autouse=True)
def repository(workspace, monkeypatch):
    for who in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{who}_NAME", "tester")
        monkeypatch.setenv(f"GIT_{who}_EMAIL", "tester@example.com")
    git("init", "-b", "main")
    Path("a.txt").write_text("one\n")
    git("add", ".")
    git("commit", "-m", "First")


async def test_from_a_change_to_a_push(chat):
    git("init", "--bare", "../origin")
    git("remote", "add", "origin", "../origin")
    Path("a.txt").write_text("two\n")
    Path("-b *.txt").write_text("new\n")
    results = await as_role(
        chat,
        "coding",
        call("git__status"),
        call("git__diff"),
        call("git__create_branch", name="topic"),
        call("git__add", paths=["-b *.txt"]),
        call("git__commit", message="--amend $(touch x)\n\nWhy."),
        call("git__log", limit=1),
        call("git__show"),
        call("git__push"),
        call("git__pull"),
        call("git__switch", name="main"),
        call("git__branches"),
    )
    assert [each.outcome for each in results] == ["ok"] * 11
    status, diff, *_, log, shown, _, _, _, branches = (each.output for each in results)
    assert " M a.txt" in status and "-one\n+two" in diff and "+new" in shown
    assert "tester: --amend $(touch x)\n[There are more." in log
    assert "* main" in branches and "origin/topic" in branches
    assert git("-C", "../origin", "log", "--format=%s", "topic") == "--amend $(touch x)\nFirst\n"


async def test_no_argument_becomes_an_option_and_rules_hold(chat):
    Path("private notes.txt").write_text("hidden\n")
    git("add", ".")
    git("commit", "-m", "Second")
    git("config", "diff.external", "touch ran")
    Path("a.txt").write_text("two\n")
    chat.configure('permissions: {deny: ["shell(git push *)", "read_file(private*)"]}')
    *bad, push, shown, diff = await as_role(
        chat,
        "coding",
        call("git__diff", revision="--output=x"),
        call("git__show", revision="HEAD:private notes.txt"),
        call("git__show", revision=git("rev-parse", "HEAD:private notes.txt").strip()),
        call("git__push", branch="+main"),
        call("git__push"),
        call("git__show"),
        call("git__diff"),
    )
    assert [each.outcome for each in bad] == ["error"] * 4
    assert push.outcome == "denied" and "shell(git push *)" in push.output
    assert "hides the changes to private notes.txt" in shown.output and "+two" in diff.output
    assert not any("hidden" in each.output for each in (*bad, shown))
    assert not (Path("x").exists() or Path("ran").exists())


async def test_a_reviewer_only_reads_and_an_approval_shows_the_command(open_chat):
    chat = await open_chat(attended=True)
    [result] = await as_role(chat, "review", call("git__commit", message="No"))
    assert "not available to the review role" in result.output
    commit = call("git__commit", message="Say why")
    chat.model.rules.append({"role": "user", "user": r"\Achild", "calls": [commit]})
    spawn = call("spawn_child", role="coding", task="child two")
    chat.model.rules.insert(0, {"role": "user", "times": 1, "calls": [spawn]})
    chat.start()
    [step] = await until(lambda: chat.state.asking)
    assert step.approval.detail == "git commit -F -\n\nSay why"


ISSUE = {"number": 7, "title": "Slow start", "state": "OPEN", "url": "https://example.com/7"}
PULL = ISSUE | {"id": "PR1", "body": "Why", "author": {"login": "ann"}, "headRefName": "topic"}


def graphql(request):
    """As much of GitHub's GraphQL schema as gh asks for."""
    query = request.json["query"]
    made = {"url": "https://example.com/8"}
    comments = {"nodes": [{"author": {"login": "bo"}, "body": "Agreed"}], "totalCount": 1}
    check = {
        "__typename": "CheckRun",
        "name": "lint",
        "status": "COMPLETED",
        "conclusion": "FAILURE",
    }
    rollup = {"nodes": [{"commit": {"statusCheckRollup": {"contexts": {"nodes": [check]}}}}]}
    listed = {"totalCount": 2, "nodes": [ISSUE, ISSUE | {"number": 6}]}
    repository = {"id": "R1", "name": "r", "owner": {"login": "o"}, "hasIssuesEnabled": True}
    pull = PULL | {"baseRefName": "main", "comments": comments, "statusCheckRollup": rollup}
    answers = {
        "createIssue": {"createIssue": {"issue": made}},
        "createPullRequest": {"createPullRequest": {"pullRequest": made | {"id": "PR2"}}},
        "addComment": {"addComment": {"commentEdge": {"node": made}}},
        "addPullRequestReview": {"addPullRequestReview": {"clientMutationId": ""}},
        "IssueList": {"repository": repository | {"issues": listed}},
        "PullRequestList": {"repository": {"pullRequests": listed}},
        "PullRequestForBranch": {"repository": {"pullRequests": {"nodes": []}}},
        "PullRequestByNumber": {"repository": {"pullRequest": pull}},
        "PullRequestStatusChecks": {"node": {"statusCheckRollup": rollup}},
        "IssueByNumber": {"repository": repository | {"issue": ISSUE | {"id": "I1"}}},
        "RepositoryNetwork": {"viewer": {"login": "o"}, "repo_000": repository},
        "": {"repository": repository | {"defaultBranchRef": {"name": "main"}}},
    }
    return {"data": next(data for name, data in answers.items() if name in query)}


@pytest.fixture
def github(monkeypatch):
    """gh speaks plain HTTP to github.localhost, and the proxy is the server itself."""
    with WebService() as web:
        for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
            monkeypatch.setenv(name, web.url)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("GH_HOST", "github.localhost")
        monkeypatch.setenv("GH_TOKEN", "token-12345678")
        monkeypatch.setattr("octitui.tools.programs.RETRY_WAITS", (0.01, 0.01))
        git("remote", "add", "origin", "http://github.localhost/o/r")
        web.on("POST /graphql", graphql)
        yield web


async def test_github_reads_and_writes(github, chat):
    github.on("GET /repos/o/r/pulls/7", b"diff --git a/x b/x\n")
    github.on("POST /repos/o/r/pulls/7/reviews", {"html_url": "https://example.com/review"})
    github.on("GET /repos/o/r/releases", [{"tag_name": "v1"}])
    line = {"path": "x", "line": 3, "body": "Here"}
    results = await as_role(
        chat,
        "coding",
        call("github__issues", limit=1),
        call("github__prs", repo="o/r"),
        call("github__view", kind="pr", number=7),
        call("github__diff", number=7),
        call("github__checks", number=7),
        call("github__create_issue", title="--web", body="@a.txt"),
        call("github__comment", kind="issue", number=7, body="Noted"),
        call("github__create_pr", title="Faster", body="Why", head="topic", base="main"),
        call("github__review", number=7, verdict="approve", body="Fine"),
        call("github__review", number=7, verdict="request-changes", body="No", comments=[line]),
        call("github__api", path="repos/{owner}/{repo}/releases"),
        call("shell", command="env"),
    )
    assert [each.output for each in results if each.outcome != "ok"] == []
    issues, pulls, view, diff, checks, *_, releases, env = (each.output for each in results)
    assert issues.startswith("#7 [open] Slow start https://example.com/7\n[There are more.")
    assert "#6" in pulls and "topic into main" in view and "bo commented:\nAgreed" in view
    assert diff.startswith("diff --git") and "lint\tfail" in checks and "v1" in releases
    assert "GH_TOKEN" not in env
    [created] = [each for each in github.requests if b"createIssue" in each.body]
    assert (
        created.json["variables"]["input"].items() >= {"title": "--web", "body": "@a.txt"}.items()
    )
    assert created.headers["Authorization"] == "token token-12345678"
    [review] = github.sent("POST .*/reviews")
    assert review.json == {"event": "REQUEST_CHANGES", "body": "No", "comments": [line]}


async def test_github_failures(github, chat):
    limited = Answer({"message": "API rate limit exceeded"}, 403, {"x-ratelimit-remaining": "0"})
    github.on("POST /graphql", Answer({}, 502), graphql, limited, Answer({"message": "Bad"}, 401))
    github.on("POST /repos/o/r/issues", Answer({}, 502))
    retried, limit, refused, unknown, *elsewhere = await as_role(
        chat,
        "coding",
        *[call("github__issues", repo="o/r")] * 3,
        call("github__api", path="repos/o/r/issues", method="POST", body="{}"),
        call("github__issues", repo="github.localhost/o/r"),
        call("github__api", path=f"{github.url}/user"),
    )
    assert retried.outcome == "ok" and "GitHub's rate limit" in limit.output
    assert "gh auth login" in refused.output and "may have gone through" in unknown.output
    assert len(github.requests) == 5 and {each.outcome for each in elsewhere} == {"error"}


async def test_github_is_not_offered_before_a_sign_in(chat):
    [result] = await as_role(chat, "coding", call("github__issues"))
    assert "not available" in result.output
    assert "github is not set up. Run: gh auth login" in str(chat.model.requests[1]["body"])


async def test_a_cancel_while_git_starts_leaves_no_lock(monkeypatch):
    monkeypatch.setenv("GIT_EDITOR", "touch editing; sleep 1; false")
    Path("a.txt").write_text("two\n")
    before = set(psutil.Process().children())
    run = asyncio.create_task(run_git(Path(), "commit", "--all"))
    while set(psutil.Process().children()) <= before:
        await asyncio.sleep(0)
    while not Path("editing").exists():  # holds up the loop, so that the start cannot finish
        time.sleep(0.01)
    assert Path(".git/index.lock").exists()
    run.cancel()
    await asyncio.wait([run])
    assert not Path(".git/index.lock").exists()
