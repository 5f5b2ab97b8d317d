"""Skills in the sandbox, on the real Docker engine."""

import asyncio
import json
import subprocess
import uuid

from octitui.journal.files import path_of
from tests.docker_image import docker
from tests.helpers import OCTITUI, call, on, until
from tests.protocol_kit import bound, write_files, write_protocol

SKILL = "---\nname: kit\ndescription: Has scripts.\n{}---\nRun {{baseDir}}/scripts/go.py\n"


def with_skill(script="", front="", agent=None, **files):
    own = {"SKILL.md": SKILL.format(front), "scripts/go.py": script} | files
    files = {f"skills/kit/{name}": text for name, text in own.items()}
    return write_protocol(
        skills={"kit": None}, agent={"skills": ["kit"]} | (agent or {}), files=files
    )


def bash(code):
    return call("octavus_code_run", language="bash", code=code)


async def use(chat, *calls):
    chat.model.rules.insert(0, {"role": "user", "times": 1, "calls": list(calls)})
    return (await chat.say()).children[-1].tool_steps


def containers(engine):
    return [each.link.id for each in engine.sandboxes._open]


def exists(container):
    return not docker("container", "inspect", container).returncode


GO = call("octavus_skill_run", skill="kit", script="go.py", args=["a b"], input={"n": 2})


async def test_the_six_tools_and_a_file_that_comes_back(sandbox_image, open_chat, home):
    script = (
        "import os, sys\nopen(os.environ['OUTPUT_DIR'] + '/r.txt', "
        "'w').write(open('in.txt').read())\nprint(sys.argv[1:], "
        "''.join(sys.stdin.read().split()))"
    )
    chat = await bound(await open_chat(), with_skill(script))
    read, listed, _, ran, again, back, hidden = await use(
        chat,
        call("octavus_skill_read", skill="kit"),
        call("octavus_skill_list", skill="kit"),
        call("octavus_file_write", path="in.txt", content="héllo"),
        GO,
        bash("echo no >&2; exit 3"),
        call("octavus_file_read", path="/output/r.txt"),
        call("octavus_skill_read", skill="kit", path="../../protocol.yaml"),
    )
    assert "kit: Has scripts." in chat.model.requests[0]["system"]
    assert (read.output, json.loads(listed.output)) == ("Run /skills/kit/scripts/go.py", ["go.py"])
    assert ran.value == {
        "exitCode": 0,
        "stdout": """['a b'] {"n":2}\n""",
        "stderr": "",
        "files": ["r.txt"],
    }
    assert again.value == {"exitCode": 3, "stdout": "", "stderr": "no\n", "files": []}
    assert path_of(home / "outputs", ran.result.files[0]).read_text() == back.output == "héllo"
    assert hidden.status == "error"
    [only] = containers(chat.engine)
    await until(lambda: not exists(only))


async def test_it_is_locked_down_and_each_trigger_starts_afresh(sandbox_image, chat, monkeypatch):
    chat = await bound(chat, with_skill())
    look = (
        "id -u; ls /sys/class/net; grep -E 'CapEff|NoNewPrivs' /proc/self/status | tr -d "
        "'\\t'; env | grep -c OPENAI; touch /etc/x || echo read-only"
    )
    seen = []
    chat.session.listen(
        lambda event: (
            type(event).__name__ == "ToolFinished"
            and seen.append(docker("inspect", containers(chat.engine)[0]).stdout)
        )
    )
    first, _ = await use(chat, bash(look), bash("touch /work/a /output/b /tmp/c /skills/kit/d"))
    assert first.value["stdout"].split() == [
        "65534",
        "lo",
        "CapEff:0000000000000000",
        "NoNewPrivs:1",
        "0",
        "read-only",
    ]
    [facts] = json.loads(seen[0])
    limits = facts["HostConfig"]
    assert (limits["Memory"], limits["MemorySwap"], limits["PidsLimit"]) == (2**30, 2**30, 256)
    assert (limits["NetworkMode"], limits["Binds"], facts["Mounts"]) == ("none", None, [])
    chat.configure("sandbox: {network: true}")
    second, network = await use(
        chat, bash("ls /work/a /output/b /tmp/c /skills/kit/d"), bash("ls /sys/class/net")
    )
    assert (second.value["stdout"], second.value["stderr"].count("No such file")) == ("", 4)
    assert "eth0" in network.value["stdout"]


async def test_executions_that_start_together_each_get_their_own(sandbox_image, chat):
    folder, names = with_skill(), ("one", "two", "three")
    chat.model.rules += [on(name, bash(f"touch {name}; sleep 0.3; ls")) for name in names]
    roots = await asyncio.gather(*[(await bound(chat, folder)).say(name) for name in names])
    assert tuple(root.children[-1].tool_steps[0].value["stdout"].strip() for root in roots) == names


async def test_an_endless_script_is_stopped_and_its_output_bounded(sandbox_image, chat):
    chat = await bound(chat, with_skill(agent={"sandboxTimeout": 700}))
    endless, background, after = await use(
        chat,
        bash("echo kept > a; setsid sleep 999 & yes"),
        bash("sleep 999 & echo started"),
        bash("cat a; grep -l ^Name:.sleep /proc/*/status"),
    )
    assert (endless.value["exitCode"], endless.status) == (124, "error")
    assert "Stopped at the limit" in endless.value["stderr"]
    assert "bytes cut" in endless.output
    assert len(endless.output) < 20_000
    assert (background.value["exitCode"], after.value["stdout"]) == (0, "kept\n")


async def test_no_container_outlasts_a_stop_or_a_crash(sandbox_image, chat):
    mark = f"sleep 999.{uuid.uuid4().int % 10**6}"
    chat.model.rules.append({"role": "user", "calls": [bash(mark)]})

    def running():
        listed = docker("ps", "-q", "--filter", "label=octitui.sandbox").stdout.split()
        return [each for each in listed if mark in docker("top", each).stdout]

    chat = await bound(chat, with_skill())
    turn = chat.start()
    [stopped] = await until(running, 60)
    chat.session.stop()
    await until(lambda: turn.done() and not exists(stopped))
    with subprocess.Popen(
        [*OCTITUI, "run", "--protocol", "shop", "go"], stderr=subprocess.DEVNULL
    ) as process:
        [crashed] = await until(running, 60)
        process.kill()
    await until(lambda: not exists(crashed))


async def test_links_and_odd_names_stay_inside_the_outputs_folder(sandbox_image, chat, home):
    make = (
        r"cd /output; ln -s /etc/passwd link; ln -s /etc dir; mkfifo pipe; mkdir sub; echo a "
        r"> sub/deep.txt; echo b > '..\..\up'; echo c > $'-\e[2J\n\xff'"
    )
    [step] = await use(await bound(chat, with_skill()), bash(make))
    saved = [path for path in (home / "outputs").rglob("*") if not path.is_dir()]
    assert (
        sorted(path.name for path in saved)
        == sorted(step.value["files"])
        == ["_2J_", "deep.txt", "up"]
    )
    assert {path.parent.parent for path in saved} == {home / "outputs/files"}


async def test_a_skill_with_secrets_has_a_sandbox_of_its_own(sandbox_image, chat):
    script = (
        "import os\nprint(os.environ['TEA_PIN'], len(os.environ['TEA_PIN']), "
        "os.listdir('/skills/kit'))"
    )
    front = "secrets:\n  - name: TEA_PIN\n"
    chat = await bound(chat, with_skill(script, front))
    assert "must first set TEA_PIN" in (await use(chat, GO))[0].output
    with_skill(script, front, **{".env": "TEA_PIN=oolong"})
    ran, read = await use(chat, GO, call("octavus_skill_read", skill="kit", path=".env"))
    assert ran.value["stdout"].startswith("[masked:TEA_PIN] 6 ")
    assert (".env" in ran.output, read.status) == (False, "error")
    assert chat.model.requests[0]["tools"] == [
        f"octavus_skill_{name}" for name in ("read", "list", "run")
    ]


async def test_a_secret_is_masked_in_names_and_where_output_is_cut(sandbox_image, chat):
    script = "import os\nkey = os.environ['TEA_PIN']\nopen(f'/output/{key}.txt', 'w')\n"
    script += "print('x' * 5990 + key + 'x' * 20000)"
    secret = {".env": "TEA_PIN=oolongandjasmine"}
    chat = await bound(chat, with_skill(script, "secrets:\n  - name: TEA_PIN\n", **secret))
    [step] = await use(chat, GO)
    assert ("bytes cut" in step.output, "oolong" in step.output + str(step.result)) == (True, False)


async def test_attached_files_of_one_name_are_all_there(sandbox_image, chat):
    write_files(".", {"a/n.txt": "one\n", "b/n.txt": "two\n"})
    chat.model.rules.append({"role": "user", "calls": [bash("cat n.txt 2-n.txt")]})
    root = await (await bound(chat, "data-analyst")).say("Compare @a/n.txt and @b/n.txt")
    assert root.children[-1].tool_steps[0].value["stdout"] == "one\ntwo\n"
    assert '<file path="2-n.txt">' in chat.model.requests[0]["user"]


async def test_requirements_are_built_once_and_with_consent(sandbox_image, open_chat):
    needs = {"scripts/requirements.txt": f"six==1.16.0  # {uuid.uuid4()}"}
    folder = with_skill("import six\nprint(six.__version__, open('a').read())", **needs)
    write = call("octavus_file_write", path="a", content="kept")
    careful = await bound(await open_chat(), folder)
    assert "needs these packages" in (await use(careful, GO))[0].output
    willing = await bound(await open_chat(yes=True), folder)
    willing.configure("sandbox: {buildNetwork: host}")
    try:
        assert (await use(willing, write, GO))[1].value["stdout"] == "1.16.0 kept\n"
        assert (await use(careful, write, GO))[1].value["stdout"] == "1.16.0 kept\n"
    finally:
        docker("rmi", willing.engine.sandboxes.images()._tag(*needs.values()))


async def test_without_docker_code_runs_on_the_host_only_if_a_person_allows_that_run(
    open_chat, monkeypatch, workspace
):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{workspace}/absent.sock")
    touch = bash(f"touch {workspace}/ran; echo hi > $OUTPUT_DIR/out.txt")
    [refused] = await use(await bound(await open_chat(yes=True), with_skill()), touch)
    assert "No Docker engine answers. Install one" in refused.output
    assert not (workspace / "ran").exists()
    chat = await bound(await open_chat(attended=True), with_skill())
    chat.model.rules.insert(
        0,
        {
            "role": "user",
            "times": 1,
            "calls": [touch, call("octavus_file_read", path="../../../etc/passwd")],
        },
    )
    turn = chat.start()
    [step] = await until(lambda: chat.state.asking)
    assert "no isolation" in step.approval.reason
    assert step.approval.rules == ()
    chat.answer(step, "once")
    await turn
    assert ((workspace / "ran").exists(), step.value["files"]) == (True, ["out.txt"])
    assert "leaves the sandbox" in step.node.tool_steps[1].output


async def test_the_bundled_analyst_queries_an_attached_file(sandbox_image, chat, workspace):
    (workspace / "sales.csv").write_text(
        "\ufeffregion;amount\r\nNorth;2\r\nSouth;5\r\nNorth;4.5\r\n"
    )
    query = {"sql": "SELECT region, sum(amount) FROM sales GROUP BY 1", "chart": "Sales"}
    chat.model.rules.append(
        {
            "role": "user",
            "calls": [call("octavus_skill_run", skill="tables", script="query.py", input=query)],
        }
    )
    root = await (await bound(chat, "data-analyst")).say("Totals in @sales.csv?")
    result = root.children[-1].tool_steps[0].value
    assert (json.loads(result["stdout"])["rows"], result["files"]) == (
        [["North", 6.5], ["South", 5]],
        ["chart.svg"],
    )
