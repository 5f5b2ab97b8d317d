"""Each function runs the tool of the same name in protocol.yaml, in the current folder."""

import subprocess

MAX_COMMITS = 300


def _git(*arguments: str) -> str:
    done = subprocess.run(["git", *arguments], capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RuntimeError(done.stderr.strip())
    return done.stdout


def list_commits(since: str = "") -> dict[str, object]:
    since = since or _git("tag", "--merged", "HEAD", "--sort=-creatordate").partition("\n")[0]
    span = f"{since}..HEAD" if since else "HEAD"
    log = _git("log", "--no-merges", "--format=%h %s", "--end-of-options", span).splitlines()
    return {"since": since or "the start", "total": len(log), "commits": log[:MAX_COMMITS]}


def show_commit(commit: str) -> str:
    return _git("show", "--stat", "--patch", "--no-ext-diff", "--end-of-options", commit)
