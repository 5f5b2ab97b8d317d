import os
import subprocess
from pathlib import Path

import pytest

from tests.helpers import call
from tests.roles import as_role


def docker(*arguments):
    return subprocess.run(["docker", *arguments], capture_output=True, text=True).stdout


@pytest.fixture
def name():
    name = f"octitui-test-{os.urandom(4).hex()}"
    yield name
    docker("rm", "--force", name)
    docker("rmi", name)


async def test_a_containers_life(sandbox_image, chat, name):
    Path("Dockerfile").write_text(f"FROM {sandbox_image}\nSTOPSIGNAL SIGKILL\n")
    script = "sh -c 'echo out; echo err >&2; exec sleep 300'"
    results = await as_role(
        chat,
        "devops",
        call("docker__build", tag=name),
        call("docker__run", image=name, name=name, detach=True, command=script, env=["A=hush"]),
        call("docker__exec", container=name, command="echo $A '; b'"),
        call("docker__logs", container=name),
        call("docker__inspect", name=name),
        call("docker__stats", container=name),
        call("docker__images", limit=100),
        call("docker__stop", container=name),
        call("docker__start", container=name),
        call("docker__restart", container=name),
        call("docker__ps", limit=100),
    )
    assert [each.output for each in results if each.outcome != "ok"] == []
    _, _, ran, logs, inspected, stats, images, *_, listed = (each.output for each in results)
    assert ran == "$A ; b" and set(logs.split()) == {"out", "err"}
    assert "A=[masked:ENV]" in inspected and "hush" not in inspected
    assert "%" in stats and name in images and f"{name} | {name} | Up" in listed


async def test_a_run_that_times_out_leaves_no_container(sandbox_image, chat):
    late, option = await as_role(
        chat,
        "devops",
        call("docker__run", image=sandbox_image, command="sleep 300", timeout=1),
        call("docker__run", image="--privileged", command=sandbox_image),
    )
    assert "ended after 1 s" in late.output and 'starts with "-"' in option.output
    assert chat.session.id not in docker("ps", "--all")


async def test_ports_listen_on_this_machine_only(chat):
    run = next(tool for tool in chat.engine.toolbox.known if tool.name == "docker__run")
    await chat.result_of("list_dir")
    step = chat.state.turns[-1].tool_steps[0]
    context = chat.engine.gate.context(chat, step)
    ports = ["8080:80", "53/udp", "0.0.0.0:9:9"]
    shown = run.describe(context, **run.parse({"image": "x", "ports": ports, "detach": True}))
    assert shown.split()[3:6] == [
        f"--publish={each}" for each in ("127.0.0.1:8080:80", "127.0.0.1::53/udp", "0.0.0.0:9:9")
    ]


async def test_not_installed_and_not_running_are_told_apart(chat, monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    [result] = await as_role(chat, "devops", call("docker__ps"))
    assert "The Docker daemon is not running" in result.output
    monkeypatch.setenv("PATH", str(tmp_path))
    await chat.engine.toolbox.refresh()
    assert chat.engine.toolbox.missing["docker"] == "Install Docker."
