"""Asks before anything leaves the machine, once a session has read something worth stealing."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from octitui.agent import shell_syntax
from octitui.agent.tool import Tool
from octitui.journal.events import Exposure

OWN_BROWSER = "browser-ext"
_CREDENTIAL_FILE = re.compile(
    r"(^|/)(\.env(rc|\.(?!example$|sample$|template$|dist$)[\w.-]+)?\*?|[\w-]+\.env"
    r"|\.netrc|\.npmrc|\.pypirc|\.pgpass|\.git-credentials|id_(rsa|dsa|ecdsa|ed25519)"
    r"|\.?credentials(\.(json|ya?ml|toml))?|secrets?\.(json|ya?ml|toml)|[^/]+\.(pem|key|p12|pfx)"
    r"|\.(ssh|aws|gnupg)(/.*)?|\.kube/config|\.docker/config\.json|gh/hosts\.yml)$",
    re.I,
)
_NETWORK_COMMAND = re.compile(
    r"(curl|wget|https?|xh|nc|ncat|netcat|socat|telnet|ssh|scp|sftp|ftp|rsync|rclone|dig|nslookup"
    r"|host|ping|mail|sendmail|gh|aws|gcloud|az|git (push|pull|fetch|clone|ls-remote)"
    r"|(npm|cargo|uv) publish|twine upload|docker push)( |$)"
)


def is_credential_file(path: PurePath | str) -> bool:
    return bool(_CREDENTIAL_FILE.search(path if isinstance(path, str) else path.as_posix()))


def _uses_network(command: str) -> bool:
    names_address = re.search(r"\b(https?|wss?|ftp)://|/dev/(tcp|udp)/", command)
    return bool(names_address) or any(
        map(_NETWORK_COMMAND.match, shell_syntax.everything_run(command))
    )


def exposures(tool: Tool, paths: Sequence[PurePath], command: str | None) -> dict[Exposure, str]:
    """What the call would read, as far as its arguments show."""
    found: dict[Exposure, str] = {tool.exposes: tool.name} if tool.exposes else {}
    named = list(paths) if tool.effect == "read" else []
    if command is not None:
        named = list(map(PurePath, re.findall(r"[\w./~*-]+", command)))
    if secret := next(filter(is_credential_file, named), None):
        found["credentials"] = secret.name
    if command is not None and re.search(r"\b(curl|wget|gh)\b", command):
        found["outside"] = "a download"
    return found


def concern(tool: Tool, command: str | None, exposed: Mapping[Exposure, str]) -> str:
    """Why a person must see this call, or "" if they need not."""
    if "credentials" in exposed:
        read = f"a credential file ({exposed['credentials']})"
    elif exposed.get("private") == tool.family == OWN_BROWSER:
        return ""  # its pages guard other tools. Its own actions ask by the usual rules.
    elif "private" in exposed and "outside" in exposed:
        read = f"private data ({exposed['private']}) and outside text ({exposed['outside']})"
    else:
        return ""
    # To read outside text is to send a query or an address, which can carry data as well.
    is_outbound = tool.effect == "send" or tool.exposes == "outside"
    is_outbound = is_outbound or (command is not None and _uses_network(command))
    return f"This session reads {read}, and this call can send data out." if is_outbound else ""
