"""The docker family, through the docker program, which knows contexts and Compose."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from octitui.agent.tool import ToolContext
from octitui.agent.toolbox import Family
from octitui.display import as_json
from octitui.tools.programs import Call, Program, absent, plain, words
from octitui.tools.results import Limit, Seconds, Text, listing

SOCKET = Path("/var/run/docker.sock")
IS_DOWN = "The Docker daemon is not running. Start it."
NO_PERMISSION = "This user may not use Docker's socket. Join the docker group, then log in again."


def _advice(code: int, said: str) -> str:
    if re.search(r"permission denied while trying to connect", said, re.I):
        return NO_PERMISSION
    if re.search(
        r"cannot connect to the docker|error during connect|failed to connect to the", said, re.I
    ):
        return IS_DOWN
    if re.search(r"unknown command: docker compose|'compose' is not a docker command", said):
        return "Docker's Compose plugin is not installed."
    return ""


_DOCKER = Program("docker", "docker", advice=_advice)
# What runs in a container can reach the network, so the flow guard counts it as a send.
_read, _change, _execute = _DOCKER.tool("read"), _DOCKER.tool("run"), _DOCKER.tool("send")


def _table(arguments: list[str], fields: str, limit: int) -> Call:
    form = " | ".join(f"{{{{.{field}}}}}" for field in fields.split())
    return Call(
        [*arguments, "--format", form],
        shape=lambda output: listing(output.splitlines(), limit, "There are none."),
    )


@_read
def docker__ps(ctx: ToolContext, all: bool = False, limit: Limit = 50) -> Call:
    """List running containers, or all."""
    return _table(["ps", *["--all"] * all], "Names Image Status Ports", limit)


@_read
def docker__images(ctx: ToolContext, limit: Limit = 50) -> Call:
    """List images."""
    return _table(["images"], "Repository Tag ID Size CreatedSince", limit)


@_read
def docker__stats(ctx: ToolContext, container: str = "", limit: Limit = 50) -> Call:
    """Show containers' CPU, memory, network traffic and processes."""
    arguments = ["stats", "--no-stream", *plain(container)]
    return _table(arguments, "Name CPUPerc MemUsage NetIO PIDs", limit)


@_read
def docker__logs(
    ctx: ToolContext, container: Text, tail: Annotated[int, Meta(ge=1, le=10_000)] = 200
) -> Call:
    """Show the last lines of a container's output."""
    return Call(["logs", f"--tail={tail}", *plain(container)])


def _without_variables(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_without_variables, value))
    if not isinstance(value, dict):
        return value
    kept = {key: _without_variables(inner) for key, inner in value.items() if inner is not None}
    if isinstance(kept.get("Env"), list):
        kept["Env"] = [f"{str(each).partition('=')[0]}=[masked:ENV]" for each in kept["Env"]]
    return kept


@_read
def docker__inspect(ctx: ToolContext, name: Text) -> Call:
    """Show a container, image, network or volume in full."""
    return Call(
        ["inspect", *plain(name)],
        shape=lambda output: as_json(_without_variables(msgspec.json.decode(output))),
    )


@_change
def docker__start(ctx: ToolContext, container: Text) -> Call:
    """Start a container."""
    return Call(["start", *plain(container)])


@_change
def docker__stop(ctx: ToolContext, container: Text) -> Call:
    """Stop a container."""
    return Call(["stop", *plain(container)])


@_change
def docker__restart(ctx: ToolContext, container: Text) -> Call:
    """Restart a container."""
    return Call(["restart", *plain(container)])


@_execute
def docker__run(
    ctx: ToolContext,
    image: Text,
    command: str = "",
    name: str = "",
    detach: bool = False,
    ports: list[str] | None = None,
    env: list[str] | None = None,
    volumes: list[str] | None = None,
    timeout: Seconds = 120,
) -> Call:
    """Run a container, which is removed afterwards unless it is detached.

    No shell reads `command`. Ports are like 8080:80, and listen on this machine only.
    """
    # A name of ours, so that the clean-up cannot hit a container of the user's.
    own = f"octitui-{ctx.agent.session.id}-{ctx.step.node.id}-{ctx.step.number}"
    local = (
        re.sub(r"^(\d[\d-]*:)?(?=[\w/-]+$)", lambda m: f"127.0.0.1:{m[1] or ':'}", p)
        for p in ports or ()
    )
    options = [
        *(
            ["--detach", *(f"--name={each}" for each in plain(name))]
            if detach
            else ["--rm", f"--name={own}"]
        ),
        *(f"--publish={each}" for each in local),
        *(f"--env={each}" for each in env or ()),
        *(f"--volume={each}" for each in volumes or ()),
    ]
    undo = () if detach else ("rm", "--force", own)
    return Call(["run", *options, *plain(image), *words(command)], timeout=timeout, undo=undo)


@_execute
def docker__exec(ctx: ToolContext, container: Text, command: Text, timeout: Seconds = 120) -> Call:
    """Run a program in a running container. No shell reads `command`."""
    return Call(["exec", *plain(container), *words(command)], timeout=timeout)


@_DOCKER.tool("send", paths=("path",))
def docker__build(ctx: ToolContext, tag: Text, path: str = ".", dockerfile: str = "") -> Call:
    """Build an image from a folder."""
    file = [f"--file={dockerfile}"] if dockerfile else []
    return Call(["build", f"--tag={tag}", *file, str(ctx.locate(path))], timeout=1800)


@_execute
def docker__compose(ctx: ToolContext, command: Text, timeout: Seconds = 300) -> Call:
    """Run docker compose, as in `up -d` or `logs --tail 50 web`."""
    return Call(["compose", *words(command)], timeout=timeout)


def _missing() -> str:
    """Asks no daemon. With another host or context, the first call tells how that stands."""
    if step := absent("docker", "Install Docker."):
        return step
    contexts = Path(os.environ.get("DOCKER_CONFIG") or "~/.docker", "contexts").expanduser()
    if os.environ.get("DOCKER_HOST") or contexts.exists():
        return ""
    return IS_DOWN if not SOCKET.exists() else "" if os.access(SOCKET, os.W_OK) else NO_PERMISSION


_READS = docker__ps, docker__logs, docker__inspect, docker__stats, docker__images
_CHANGES = docker__start, docker__stop, docker__restart
_EXECUTIONS = docker__run, docker__exec, docker__build, docker__compose
FAMILY = Family("docker", (*_READS, *_CHANGES, *_EXECUTIONS), _missing)
