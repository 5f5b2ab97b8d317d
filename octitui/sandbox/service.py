"""Makes sandboxes, on the Docker engine that the user's own tools would use."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from octitui.config.store import Config
from octitui.display import one_line

if TYPE_CHECKING:
    from docker import APIClient

    from octitui.sandbox.images import Images, Progress
    from octitui.sandbox.links import Link
    from octitui.sandbox.sandbox import Sandbox

MAX_OPEN = 64
_PIP_VARIABLES = ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST")


class Sandboxes:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._docker: APIClient | None = None
        self._threads = ThreadPoolExecutor(2 * MAX_OPEN + 2, "sandbox")
        self._open: list[Sandbox] = []

    def missing(self) -> str:
        """How to get a Docker engine, or "" if one answers. It blocks."""
        import docker

        try:
            if not self._docker:
                self._docker = docker.from_env(max_pool_size=2 * MAX_OPEN).api
                self._remove_leftovers(self._docker)
            self._docker.ping()
        except (docker.errors.DockerException, OSError) as error:
            if "Permission denied" in str(error):
                return "You may not use Docker's socket. Join the docker group, and log in again."
            return (
                "No Docker engine answers. Install one (https://docs.docker.com/get-docker/) and "
                "start it, or set DOCKER_HOST to one elsewhere."
            )
        return ""

    def _remove_leftovers(self, docker: "APIClient") -> None:
        """One that a crash left between its making and its start cannot end by itself."""
        from octitui.sandbox.links import LABEL

        for each in docker.containers(all=True, filters={"label": LABEL, "status": "created"}):
            if time.time() - each["Created"] > 60:
                with suppress(OSError):
                    docker.remove_container(each["Id"], force=True)

    def images(self) -> "Images":
        """It blocks."""
        from octitui.sandbox.images import Images
        from octitui.sandbox.links import SandboxError

        if (problem := self.missing()) or not self._docker:
            raise SandboxError(problem)
        settings = self._config.settings.sandbox
        base = self._config.secrets.get("OCTITUI_SANDBOX_IMAGE") or settings.image
        return Images(self._docker, base, settings)

    async def prepare_image(
        self, requirements: Sequence[str], install: str, progress: "Progress"
    ) -> str:
        """The image with those `requirements` that are built. `install` is built if it is not."""
        loop = asyncio.get_running_loop()

        def tell(doing: str, done: int, total: int) -> None:
            loop.call_soon_threadsafe(progress, doing, done, total)

        def prepare() -> str:
            (images := self.images()).pull(tell)
            if install:
                pip = {name: self._config.secrets.get(name) for name in _PIP_VARIABLES}
                images.build(install, {name: value for name, value in pip.items() if value}, tell)
            return images.with_packages(requirements, tell)

        return str(await self._with_docker(prepare))

    async def open(self, image: str | None) -> "Sandbox":
        """With no image, code runs on this machine. Only the user can allow that."""
        from octitui.sandbox.links import Container, Host, SandboxError
        from octitui.sandbox.sandbox import Sandbox

        def link() -> "Link":
            if image is None:
                return Host()
            assert self._docker
            return Container(self._docker, image, self._config.settings.sandbox)

        async def start() -> "Sandbox":
            sandbox = Sandbox(await self._with_docker(link), self._in_thread)
            self._open.append(sandbox)
            return sandbox

        self._open = [each for each in self._open if each.is_open]
        if len(self._open) >= MAX_OPEN:
            raise SandboxError(
                f"{MAX_OPEN} sandboxes are open already. Try again once a run has ended."
            )
        starting = asyncio.create_task(start())
        try:
            return await asyncio.shield(starting)
        except asyncio.CancelledError:
            with suppress(SandboxError):
                await (await starting).close()
            raise

    async def _with_docker(self, function: Callable[[], object]) -> Any:
        from octitui.sandbox.links import SandboxError

        try:
            return await self._in_thread(function)
        except OSError as error:  # the library's errors about requests are all of this kind
            cause = one_line(str(getattr(error, "explanation", error)), 400)
            fix = " The sandbox's image needs python3." if '"python3"' in cause else ""
            raise SandboxError(f"Docker failed: {cause}.{fix}") from error

    def _in_thread(self, function: Callable[..., object], *arguments: object) -> Any:
        return asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self._open))
        self._threads.shutdown(wait=False)
        if self._docker:
            self._docker.close()
