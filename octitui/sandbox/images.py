"""The base image, and those with a skill's packages on top. All of it blocks."""

import io
import tarfile
from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import TYPE_CHECKING

from octitui.config.sections.sandbox import SandboxSettings
from octitui.display import one_line
from octitui.sandbox.links import SandboxError

if TYPE_CHECKING:
    from docker import APIClient

Progress = Callable[[str, int, int], None]
_INSTALL = """\
FROM {base} AS install
USER 0
{arguments}COPY requirements.txt /tmp/
RUN python3 -m pip install --no-cache-dir --target /packages -r /tmp/requirements.txt
FROM {base}
COPY --from=install /packages /packages
ENV PYTHONPATH=/packages
"""


class Images:
    def __init__(self, docker: "APIClient", base: str, settings: SandboxSettings) -> None:
        self._docker, self.base, self._settings = docker, base, settings

    def _id_of(self, name: str) -> str:
        from docker.errors import NotFound

        try:
            return str(self._docker.inspect_image(name)["Id"])  # type: ignore[no-untyped-call]
        except NotFound:
            return ""

    def _tag(self, *requirements: str) -> str:
        content = "\0".join([self._id_of(self.base), *requirements])
        return f"octitui-sandbox:{sha256(content.encode()).hexdigest()[:16]}"

    def is_built(self, requirements: str) -> bool:
        return bool(self._id_of(self._tag(requirements)))

    def pull(self, progress: Progress) -> None:
        if self._id_of(self.base):
            return
        doing, layers = f"Pulling {self.base}", dict[str, dict[str, int]]()
        progress(doing, 0, 0)
        try:
            for report in self._docker.pull(self.base, stream=True, decode=True):
                if "error" in report:
                    raise OSError(report["error"])
                if report.get("status") == "Downloading":
                    layers[report["id"]] = report["progressDetail"]
                    done, total = (
                        sum(each.get(key, 0) for each in layers.values())
                        for key in ("current", "total")
                    )
                    progress(doing, done, total)
        except OSError as error:
            cause = one_line(str(getattr(error, "explanation", error)))
            raise SandboxError(
                f"Cannot pull the sandbox's image, {self.base}: {cause}. Check the network, or "
                "name a local image that has python3 in OCTITUI_SANDBOX_IMAGE."
            ) from error

    def build(self, requirements: str, pip: dict[str, str], progress: Progress) -> None:
        """`pip` holds the user's variables that say where packages come from."""
        if not self.is_built(requirements):
            arguments = "".join(f"ARG {name}\n" for name in pip)
            recipe = _INSTALL.format(base=self._id_of(self.base), arguments=arguments)
            files = {"Dockerfile": recipe, "requirements.txt": requirements}
            self._build(self._tag(requirements), files, pip, progress)

    def with_packages(self, requirements: Sequence[str], progress: Progress) -> str:
        """The image with all of these that have been built. Joining them needs no network."""
        built = sorted(filter(self.is_built, set(requirements)))
        if not built:
            return self.base
        if not self._id_of(tag := self._tag(*built)):
            first, *others = map(self._tag, built)
            copies = "".join(f"COPY --from={each} /packages /packages\n" for each in others)
            self._build(tag, {"Dockerfile": f"FROM {first}\n{copies}"}, {}, progress)
        return tag

    def _build(
        self, tag: str, files: dict[str, str], arguments: dict[str, str], progress: Progress
    ) -> None:
        context, log = io.BytesIO(), ""
        with tarfile.open(fileobj=context, mode="w") as archive:
            for name, text in files.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(text.encode())
                archive.addfile(entry, io.BytesIO(text.encode()))
        context.seek(0)
        for report in self._docker.build(
            fileobj=context,
            custom_context=True,
            tag=tag,
            forcerm=True,
            decode=True,
            buildargs=arguments,
            network_mode=self._settings.build_network,
        ):
            if "error" in report:
                raise SandboxError(f"The packages could not be installed:\n{log.strip()}")
            if line := report.get("stream", "").strip():
                log = f"{log}\n{line}"[-800:]
                progress(f"Installing packages: {one_line(line, 60)}", 0, 0)
