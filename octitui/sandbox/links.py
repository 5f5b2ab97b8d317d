"""Starts the guest, in a container or on this machine, and talks to it. All of it blocks."""

import inspect
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Protocol

from octitui.config.sections.sandbox import SandboxSettings
from octitui.errors import OctituiError
from octitui.sandbox import guest

if TYPE_CHECKING:
    from docker import APIClient

LABEL, NOBODY = "octitui.sandbox", 65534


class SandboxError(OctituiError):
    pass


class Link(Protocol):
    def send(self, data: bytes) -> None: ...

    def receive(self) -> bytes:
        """Whatever has come, or nothing if the guest has ended."""

    def close(self) -> None: ...


class Container:
    """Its process ends when our connection does, even in a crash, and Docker then removes it."""

    def __init__(self, docker: "APIClient", image: str, settings: SandboxSettings) -> None:
        from docker.types import LogConfig
        from docker.utils.socket import frames_iter

        writable = f"rw,exec,nosuid,nodev,uid={NOBODY},gid={NOBODY},size="
        sizes = {"/output": guest.MAX_BYTES, "/work": 2**29, "/tmp": 2**29, "/skills": 2**28}
        limits = docker.create_host_config(
            auto_remove=True,
            network_mode="bridge" if settings.network else "none",
            read_only=True,
            tmpfs={folder: f"{writable}{size}" for folder, size in sizes.items()},
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            mem_limit=f"{settings.memory_mb}m",
            memswap_limit=f"{settings.memory_mb}m",
            pids_limit=settings.processes,
            cpu_period=100_000,
            cpu_quota=int(settings.cpus * 100_000),
            log_config=LogConfig(type="none"),
            init=False,
        )
        self._docker = docker
        self.id: str = docker.create_container(
            image,
            entrypoint=["python3", "-I", "-c", inspect.getsource(guest), "/"],
            user=f"{NOBODY}:{NOBODY}",
            environment={"LANG": "C.UTF-8", "PYTHONUNBUFFERED": "1", "MPLBACKEND": "Agg"},
            stdin_open=True,
            labels=[LABEL],
            host_config=limits,
            use_config_proxy=settings.network,
        )["Id"]
        try:
            self._stream: Any = docker.attach_socket(
                self.id, {"stdin": 1, "stdout": 1, "stream": 1}
            )
            self._frames = frames_iter(self._stream, tty=False)  # type: ignore[no-untyped-call]
            docker.start(self.id)
        except BaseException:
            self.close()
            raise

    def send(self, data: bytes) -> None:
        getattr(self._stream, "_sock", self._stream).sendall(data)

    def receive(self) -> bytes:
        return bytes(next(self._frames, (0, b""))[1])

    def close(self) -> None:
        with suppress(OSError):  # it may be on its way out already
            self._docker.remove_container(self.id, force=True, v=True)
        with suppress(AttributeError):
            self._stream._response.close()


class Host:
    """No isolation: only a folder of its own, and none of the user's variables."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="octitui-", ignore_cleanup_errors=True)
        self._process = subprocess.Popen(
            [sys.executable, "-I", guest.__file__, self._folder.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.environ.get("PATH", os.defpath), "LANG": "C.UTF-8"},
            start_new_session=True,
        )

    def send(self, data: bytes) -> None:
        assert self._process.stdin
        self._process.stdin.write(data)
        self._process.stdin.flush()

    def receive(self) -> bytes:
        assert self._process.stdout
        return os.read(self._process.stdout.fileno(), 2**20)

    def close(self) -> None:
        with suppress(OSError), self._process:
            assert self._process.stdin
            self._process.stdin.close()
            self._process.wait()
        self._folder.cleanup()
