"""The program inside a sandbox. It needs only a bare Python, and ends when its input does.

Requests and replies are lists of byte strings. The code that it runs could take it over, so the
other side trusts none of its replies.
"""

from __future__ import annotations

import os
import selectors
import signal
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

KEPT_BYTES = 6000  # of each end of a stream
MAX_FILES, MAX_BYTES = 200, 100 * 2**20


def pack(fields: list[bytes]) -> bytes:
    sized = (struct.pack("!I", len(field)) + field for field in fields)
    return b"".join([struct.pack("!I", len(fields)), *sized])


def unpack(read: Callable[[int], bytes]) -> list[bytes]:
    def number() -> int:
        return int(struct.unpack("!I", read(4))[0])

    return [read(number()) for _ in range(number())]


class Ends:
    """The start and the end of a stream."""

    def __init__(self) -> None:
        self.head = self.tail = b""
        self.size = 0

    def add(self, data: bytes) -> None:
        room = KEPT_BYTES - len(self.head)
        self.head, self.tail = self.head + data[:room], (self.tail + data[room:])[-KEPT_BYTES:]
        self.size += len(data)

    def __bytes__(self) -> bytes:
        cut = self.size - len(self.head) - len(self.tail)
        note = b"\n[%d bytes cut. Write long output to a file.]\n" % cut
        return self.head + note * bool(cut) + self.tail


class Guest:
    def __init__(self, root: str) -> None:
        self.root = os.path.realpath(root).rstrip("/")
        self.reported: dict[str, tuple[int, int]] = {}
        for name in ("work", "output", "skills", "tmp"):
            os.makedirs(f"{self.root}/{name}", exist_ok=True)

    def locate(self, path: bytes) -> str:
        located = os.path.realpath(self.root + os.path.join("/work", os.fsdecode(path)))
        if not located.startswith(f"{self.root}/"):
            raise OSError(0, "The path leaves the sandbox")
        return located

    def write(self, *fields: bytes) -> list[bytes]:
        for index in range(0, len(fields), 2):
            path = self.locate(fields[index])
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.write(fields[index + 1])
            os.chmod(path, 0o755)
        return []

    def read(self, path: bytes) -> list[bytes]:
        if not os.path.isfile(located := self.locate(path)):
            raise OSError(0, "There is no such file")
        with open(located, "rb") as file:
            return [file.read(2**20)]

    def files(self, folder: str) -> Iterator[str]:
        for parent, _, names in os.walk(f"{self.root}/{folder}"):
            paths = (os.path.join(parent, name) for name in sorted(names))
            yield from (path for path in paths if os.path.isfile(path) and not os.path.islink(path))

    def new_files(self, folder: bytes = b"output") -> list[bytes]:
        fields: list[bytes] = []
        for path in self.files(folder.decode()):
            with suppress(OSError), open(path, "rb") as file:
                facts = os.fstat(file.fileno())
                version = facts.st_mtime_ns, facts.st_size
                fits = sum(map(len, fields)) + facts.st_size <= MAX_BYTES
                if self.reported.get(path) != version and fits and len(fields) < 2 * MAX_FILES:
                    fields += [os.fsencode(path[len(self.root) :]), file.read()]
                    self.reported[path] = version
        return fields

    def run(self, seconds: bytes, variables: bytes, given: bytes, *command: bytes) -> list[bytes]:
        folders = {"OUTPUT_DIR": "output", "HOME": "work", "TMPDIR": "tmp", "SKILLS_DIR": "skills"}
        environment = {**os.environ, **{k: f"{self.root}/{v}" for k, v in folders.items()}}
        environment.update(
            each.partition("=")[::2] for each in variables.decode().split("\0") if each
        )
        self.write(b"/tmp/.input", given)
        own = [self.locate(each) if each.startswith(b"/skills/") else each for each in command]
        with open(self.locate(b"/tmp/.input"), "rb") as stdin:
            process = subprocess.Popen(
                own,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=f"{self.root}/work",
                env=environment,
                start_new_session=True,
            )
        with process:
            try:
                output = follow(process, time.monotonic() + float(seconds))
                code = b"timeout" if process.poll() is None else b"%d" % process.returncode
            finally:
                end(process)
        with suppress(ChildProcessError):
            while True:
                os.wait()  # orphans would count against the limit on processes
        return [code, *output]


def follow(process: subprocess.Popen[bytes], deadline: float) -> list[bytes]:
    assert process.stdout and process.stderr
    streams = {process.stdout.fileno(): Ends(), process.stderr.fileno(): Ends()}
    selector = selectors.DefaultSelector()
    for descriptor in (0, *streams):
        selector.register(descriptor, selectors.EVENT_READ)
    while time.monotonic() < deadline:
        has_ended = process.poll() is not None
        ready = selector.select(0 if has_ended else 0.05 if len(selector.get_map()) > 1 else 0.002)
        for key, _ in ready:
            if key.fd == 0:
                sys.exit()  # the other side has gone
            if data := os.read(key.fd, 65536):
                streams[key.fd].add(data)
            else:
                selector.unregister(key.fd)
        if has_ended and not ready:
            break
        if has_ended:
            end(process)
    return [bytes(each) for each in streams.values()]


def end(process: subprocess.Popen[bytes]) -> None:
    """In a container, we are process 1, and -1 means all the others."""
    with suppress(OSError):
        os.kill(-1 if sys.argv[1] == "/" and os.getpid() == 1 else -process.pid, signal.SIGKILL)


def main() -> None:
    guest = Guest(sys.argv[1])
    with suppress(struct.error):
        while True:
            action, *fields = unpack(sys.stdin.buffer.read)
            try:
                reply = [b"", *getattr(guest, action.decode())(*fields)]
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", None) or error
                reply = [
                    os.fsencode(f"{cause}: {getattr(error, 'filename', '') or ''}".strip(": "))
                ]
            sys.stdout.buffer.write(pack(reply))
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
