"""The github family, through the gh program."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from octitui.agent.tool import ToolContext, ToolError
from octitui.agent.toolbox import Family
from octitui.config.store import Config
from octitui.tools.programs import Call, Program, absent, plain
from octitui.tools.results import Limit, Text, listing

SIGN_IN = "Run: gh auth login (or set GH_TOKEN)"
_TOKENS = "GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"
_SERVER_FAULT = re.compile(r"HTTP 5\d\d|\bEOF\b|connection reset|i/o timeout")
Number = Annotated[int, Meta(ge=1)]
Kind = Literal["issue", "pr"]


def _variables(ctx: ToolContext) -> dict[str, str]:
    found = {name: ctx.config.secrets.get(name) for name in (*_TOKENS, "GH_HOST")}
    quiet = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "GH_PAGER": "cat"}
    return {name: value for name, value in found.items() if value} | quiet


def _advice(code: int, said: str) -> str:
    if code == 4 or "HTTP 401" in said:
        return f"The user must sign in to GitHub. {SIGN_IN}"
    if "rate limit" in said.lower() or "HTTP 429" in said:
        return "That is GitHub's rate limit. Do not try again for at least a minute."
    if _SERVER_FAULT.search(said):
        return "If this was a change, it may have gone through. Check before you try again."
    return ""


_GH = Program(
    "github", "gh", (), _variables, _advice, lambda said: bool(_SERVER_FAULT.search(said))
)
_read = _GH.tool("read", exposes="outside")
_send = _GH.tool("send")


def _repo(repo: str) -> list[str]:
    """With a host in it, gh would send the user's token there."""
    if repo and not re.fullmatch(r"\w[\w.-]*/[\w.-]+", repo):
        raise ToolError("Write `repo` as owner/name, or leave it out for this folder's.")
    return ["-R", repo] if repo else []


def _list(kind: Kind, state: str, search: str, limit: int, repo: str) -> Call:
    def shape(output: str) -> str:
        items = msgspec.json.decode(output)
        lines = [f"#{e['number']} [{e['state'].lower()}] {e['title']} {e['url']}" for e in items]
        return listing(lines, limit, "There are none.")

    options = "--json", "number,title,state,url", "-L", str(limit + 1), f"--state={state}"
    query = [f"--search={search}"] if search else []
    return Call([kind, "list", *options, *query, *_repo(repo)], shape=shape)


@_read
def github__issues(
    ctx: ToolContext,
    state: Literal["open", "closed", "all"] = "open",
    search: str = "",
    limit: Limit = 30,
    repo: str = "",
) -> Call:
    """List issues. In every github tool, `repo` is owner/name, by default this folder's."""
    return _list("issue", state, search, limit, repo)


@_read
def github__prs(
    ctx: ToolContext,
    state: Literal["open", "closed", "merged", "all"] = "open",
    search: str = "",
    limit: Limit = 30,
    repo: str = "",
) -> Call:
    """List pull requests."""
    return _list("pr", state, search, limit, repo)


def _thread(output: str) -> str:
    def author(item: dict[str, Any]) -> str:
        return str((item.get("author") or {}).get("login") or "a deleted account")

    item = msgspec.json.decode(output)
    head = f"#{item['number']} {item['title']} [{item['state'].lower()}] by {author(item)}"
    if "headRefName" in item:
        head += f", {item['headRefName']} into {item['baseRefName']}"
    remarks = [
        f"{author(each)} {each.get('state', 'commented').lower()}:\n{each['body']}"
        for each in (*(item.get("comments") or ()), *(item.get("reviews") or ()))
    ]
    return "\n\n".join([f"{head}\n{item['url']}", item["body"], *remarks])


@_read
def github__view(ctx: ToolContext, kind: Kind, number: Number, repo: str = "") -> Call:
    """Read an issue or a pull request, with its comments."""
    fields = "number,title,state,author,url,body,comments"
    fields += ",headRefName,baseRefName,reviews" * (kind == "pr")
    return Call([kind, "view", str(number), "--json", fields, *_repo(repo)], shape=_thread)


@_read
def github__diff(ctx: ToolContext, number: Number, repo: str = "") -> Call:
    """Show a pull request's diff."""
    return Call(["pr", "diff", str(number), *_repo(repo)])


@_read
def github__checks(ctx: ToolContext, number: Number, repo: str = "") -> Call:
    """Show a pull request's checks."""
    # It exits with 1 if a check has failed, and with 8 while one is pending.
    return Call(["pr", "checks", str(number), *_repo(repo)], shape=str, answers=(1, 8))


@_send
def github__create_issue(ctx: ToolContext, title: Text, body: str, repo: str = "") -> Call:
    """Open an issue."""
    return Call(["issue", "create", f"--title={title}", "-F", "-", *_repo(repo)], body)


@_send
def github__comment(
    ctx: ToolContext, kind: Kind, number: Number, body: Text, repo: str = ""
) -> Call:
    """Comment on an issue or a pull request."""
    return Call([kind, "comment", str(number), "-F", "-", *_repo(repo)], body)


@_send
def github__create_pr(
    ctx: ToolContext,
    title: Text,
    body: str,
    head: Text,
    base: str = "",
    draft: bool = False,
    repo: str = "",
) -> Call:
    """Open a pull request from the branch `head`. Push that first."""
    branches = [f"--head={head}", *(f"--base={each}" for each in plain(base))]
    options = f"--title={title}", "-F", "-", *branches, *["--draft"] * draft
    return Call(["pr", "create", *options, *_repo(repo)], body)


class LineComment(Struct):
    path: str
    line: int
    body: str


@_send
def github__review(
    ctx: ToolContext,
    number: Number,
    verdict: Literal["comment", "approve", "request-changes"],
    body: str,
    comments: list[LineComment] | None = None,
    repo: str = "",
) -> Call:
    """Review a pull request, with or without comments on lines of its new files."""
    if not comments:
        return Call(["pr", "review", str(number), f"--{verdict}", "-F", "-", *_repo(repo)], body)
    review = {"event": verdict.upper().replace("-", "_"), "body": body, "comments": comments}
    path = f"repos/{repo if _repo(repo) else '{owner}/{repo}'}/pulls/{number}/reviews"
    arguments = ["api", path, "-X", "POST", "--input", "-", "--jq", ".html_url"]
    return Call(arguments, msgspec.json.format(msgspec.json.encode(review).decode()))


@_GH.tool("send", exposes="outside")
def github__api(
    ctx: ToolContext,
    path: Text,
    method: Literal["GET", "POST", "PATCH", "PUT", "DELETE"] = "GET",
    body: str = "",
    paginate: bool = False,
    repo: str = "",
) -> Call:
    """Call the REST API, as in repos/{owner}/{repo}/releases. `body` is JSON."""
    if "://" in path:
        raise ToolError("Give the path alone, without a host.")
    path = path.replace("{owner}/{repo}", repo) if _repo(repo) else path
    options = *["--input", "-"] * bool(body), *["--paginate"] * paginate
    return Call(["api", *plain(path), "-X", method, *options], body)


def _missing(config: Config) -> str:
    get = config.secrets.get
    folder = get("GH_CONFIG_DIR") or f"{get('XDG_CONFIG_HOME') or '~/.config'}/gh"
    hosts = Path(folder, "hosts.yml").expanduser()
    is_signed_in = get(*_TOKENS) or (hosts.is_file() and hosts.stat().st_size > len("{}\n"))
    return absent("gh", "Install gh, then run: gh auth login") or ("" if is_signed_in else SIGN_IN)


def family(config: Config) -> Family:
    reads = github__issues, github__prs, github__view, github__diff, github__checks
    sends = github__create_issue, github__comment, github__create_pr, github__review, github__api
    return Family("github", (*reads, *sends), partial(_missing, config))
