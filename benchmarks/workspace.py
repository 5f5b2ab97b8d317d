"""The file and shell tools in a large project: the source files of all installed packages.

    python -m benchmarks.workspace

Each figure is a whole turn with that one call, from Python. A stall is the longest that the event
loop was held meanwhile.
"""

import asyncio
import shutil
import sysconfig
import time
from itertools import pairwise
from pathlib import Path

from benchmarks.homes import new_home
from octitui import Engine
from tests.helpers import Chat, call

SUFFIXES = (".py", ".pyi", ".js", ".json", ".md", ".txt")
IGNORED = "".join(f"*.ext{n}\nbuild{n}/\n/top{n}/**/*.log\n" for n in range(40))
CALLS = [
    call("list_dir"),
    call("glob", pattern="**/*.none"),
    call("grep", pattern="import"),
    call("grep", pattern=r"def \w+_frobnicate\("),
    call("grep", pattern=r"\b(frobnicate|wibble)\b", ignoreCase=True),
    call("grep", pattern=r"Q\d{30}"),  # with no word to look for first
    call("read_file", path="click/core.py"),
    call("write_file", path="new.txt", content="one"),
    call("edit_file", path="new.txt", old="one", new="two"),
    call("shell", command="ls"),
    call("shell", command="touch first"),  # which waits for a snapshot of all files
    call("shell", command="touch second"),
]


def fill(workspace: Path) -> None:
    packages = Path(sysconfig.get_path("purelib"))
    files = [path for path in packages.rglob("*") if path.suffix in SUFFIXES and path.is_file()]
    for path in files:
        (copy := workspace / path.relative_to(packages)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, copy)
    (workspace / ".gitignore").write_text(IGNORED)
    print(f"{len(files):,} files, {sum(path.stat().st_size for path in files) / 2**20:.0f} MB")


async def main(model) -> None:
    async with Engine.open(yes=True) as engine:
        await (chat := Chat(engine, engine.new_session(), model)).say()
        for each in CALLS:
            turn, ticks = asyncio.create_task(chat.use(each)), [time.perf_counter()]
            while not turn.done():
                await asyncio.sleep(0.001)
                ticks.append(time.perf_counter())
            assert turn.result()[0].status == "ok"
            took, stall = ticks[-1] - ticks[0], max(b - a for a, b in pairwise(ticks))
            print(f"{took * 1000:6.0f} ms, stall {stall * 1000:3.0f} ms:", *each.values())


if __name__ == "__main__":
    with new_home() as server:
        fill(Path.cwd())
        asyncio.run(main(server))
