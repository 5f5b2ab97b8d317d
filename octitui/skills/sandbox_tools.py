"""The six tools with which a model uses skills in a sandbox."""

import asyncio
import io
import re
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from octitui.agent.tool import Tool, ToolContext, ToolError, ToolResult, Verdict
from octitui.config.files import read_text
from octitui.display import as_json, duration
from octitui.errors import suggest
from octitui.journal.events import File
from octitui.journal.files import save_file
from octitui.sandbox.guest import MAX_FILES
from octitui.sandbox.sandbox import Sandbox
from octitui.sandbox.service import Sandboxes
from octitui.skills.contents import visible_files
from octitui.skills.skill import Skill

DEFAULT_SECONDS, MAX_SKILL_BYTES = 300.0, 200 * 2**20
_INTERPRETERS = {".py": "python3", ".sh": "bash", ".js": "node", ".mjs": "node"}
_CUT = re.compile(r"(\n\[\d+ bytes cut\..*\]\n)")
_GUIDE = """\
You have skills. Before you use one, read its instructions with octavus_skill_read, and follow \
them. Code runs in a sandbox, where each skill's folder is /skills/<name> and the current one is \
/work. Save files for the user in /output: they are delivered by themselves. Nothing there \
outlasts this request. The skills:"""


def _files_of(skill: Skill) -> dict[str, Path]:
    return {name: skill.folder / name for name in visible_files(skill)}


def _requirements(skill: Skill) -> str:
    paths = (skill.folder / name for name in ("scripts/requirements.txt", "requirements.txt"))
    return next((read_text(p).strip() for p in paths if p.exists() and not p.is_symlink()), "")


def _secrets(skill: Skill) -> dict[str, str]:
    """Only from its own .env: declaring a name must not get a skill the user's other keys."""
    from dotenv import dotenv_values

    path = skill.folder / ".env"
    saved = dotenv_values(stream=io.StringIO(read_text(path)), interpolate=False)
    if missing := [
        each.name for each in skill.secrets if each.required and not saved.get(each.name)
    ]:
        raise ToolError(f"The user must first set {', '.join(missing)} in {path}.")
    return {each.name: value for each in skill.secrets if (value := saved.get(each.name))}


class SkillBox:
    """The sandboxes of one execution: one that its skills share, and one for each with secrets."""

    def __init__(
        self,
        sandboxes: Sandboxes,
        skills: Mapping[str, Skill],
        on_device: Collection[str] = (),
        inputs: Mapping[str, bytes | Path] | None = None,
    ) -> None:
        """`inputs` are files for /work. More can be added until the first call."""
        self.inputs = dict(inputs or {})
        self._sandboxes, self.skills, self._on_device = sandboxes, skills, on_device
        # By the skill that has it to itself and by whether it is isolated, with its image.
        self._open: dict[tuple[str, bool], tuple[str | None, Sandbox]] = {}
        self._on_host: set[object] = set()  # the steps for which the user was asked

    def guide(self, names: Collection[str]) -> str:
        lines = [f"- {n}: {self.skills[n].description}" for n in names if n in self.skills]
        return "\n".join([_GUIDE, *lines]) if lines else ""

    def tools(self, names: Collection[str], seconds: float = DEFAULT_SECONDS) -> list[Tool]:
        """For an agent that may use the named skills."""
        known = {name: self.skills[name] for name in names if name in self.skills}

        def find(name: str) -> Skill:
            if name not in known:
                raise ToolError(f'There is no skill "{name}" here. {suggest(name, known)}')
            return known[name]

        def octavus_skill_read(ctx: ToolContext, skill: str, path: str = "") -> str:
            """Read a skill's instructions, or another of its files."""
            own = f"/skills/{skill}"
            if not (path := path.removeprefix(f"{own}/").removeprefix("./")):
                return find(skill).instructions(folder=own)
            if path not in (files := _files_of(find(skill))):
                raise ToolError(f'{skill} has no file "{path}". {suggest(path, list(files)[:50])}')
            return read_text(files[path])

        def octavus_skill_list(ctx: ToolContext, skill: str) -> str:
            """List a skill's scripts."""
            names = (name for name in _files_of(find(skill)) if name.startswith("scripts/"))
            return as_json([name[8:] for name in names if name != "scripts/requirements.txt"])

        async def octavus_skill_run(
            ctx: ToolContext, skill: str, script: str, args: tuple[str, ...] = (), input: Any = None
        ) -> ToolResult:
            """Run one of a skill's scripts. `input` goes to its stdin as JSON."""
            files = await asyncio.to_thread(_files_of, find(skill))
            script = script.removeprefix(f"/skills/{skill}/").removeprefix("./")
            if not (name := next((n for n in (f"scripts/{script}", script) if n in files), "")):
                raise ToolError(f'{skill} has no script "{script}". See octavus_skill_list.')
            interpreter = _INTERPRETERS.get(PurePosixPath(name).suffix.lower())
            command = [*filter(None, [interpreter]), f"/skills/{skill}/{name}", *args]
            stdin = input if isinstance(input, str) else "" if input is None else as_json(input)
            return await self._run(ctx, command, seconds, skill, stdin)

        async def octavus_code_run(
            ctx: ToolContext, language: Literal["python", "bash"], code: str
        ) -> ToolResult:
            """Run code in the sandbox."""
            path = f"/tmp/code.{'py' if language == 'python' else 'sh'}"
            await (await self._sandbox(ctx)).write({path: code.encode()})
            interpreter = "python3" if language == "python" else "bash"
            return await self._run(ctx, [interpreter, f"..{path}"], seconds)

        async def octavus_file_write(ctx: ToolContext, path: str, content: str) -> ToolResult:
            """Write a text file in the sandbox."""
            await (sandbox := await self._sandbox(ctx)).write({path: content.encode()})
            return ToolResult(f"Wrote {path}.", files=await _deliver(ctx, sandbox, {}))

        async def octavus_file_read(ctx: ToolContext, path: str) -> str:
            """Read a text file in the sandbox."""
            try:
                return (await (await self._sandbox(ctx)).read(path)).decode()
            except UnicodeDecodeError as error:
                raise ToolError(f"{path} is not text. Look at it with code.") from error

        own = partial(Tool, family="sandbox", essential=True)
        acting = partial(own, effect="run", ruling=self._rule)
        tools = [own(each, effect="read") for each in (octavus_skill_read, octavus_skill_list)]
        tools.append(acting(octavus_skill_run))
        if not all(skill.secrets for skill in known.values()):
            tools += map(acting, (octavus_code_run, octavus_file_write, octavus_file_read))
        return tools if known else []

    def _rule(self, ctx: ToolContext, skill: str = "", **arguments: Any) -> Verdict:
        self._on_host.discard(ctx.step)
        is_asked_for = "The protocol asks to run it outside the sandbox." * (
            skill in self._on_device
        )
        if why := is_asked_for or self._sandboxes.missing():
            self._on_host.add(ctx.step)
            if "path" in arguments:  # no code runs, and the path cannot leave a scratch folder
                return Verdict("allow")
            reason = f"{why} This would run on your machine, with no isolation."
            return Verdict("ask", reason, needs_person=True)
        wanted = _requirements(self.skills[skill]) if skill in self.skills else ""
        if wanted and not self._sandboxes.images().is_built(wanted):
            reason = f"First, {skill} needs these packages downloaded into an image:\n{wanted}\n"
            return Verdict("ask", reason, (f"octavus_skill_run(packages of {skill})",))
        return Verdict("allow")

    async def _sandbox(self, ctx: ToolContext, name: str = "") -> Sandbox:
        owner = name if name and self.skills[name].secrets else ""
        key = owner, ctx.step not in self._on_host
        skills = {n: s for n, s in self.skills.items() if (n if s.secrets else "") == owner}
        image, old = self._open.get(key, (None, None))
        old = old if old and old.is_open else None
        needs = await asyncio.to_thread(lambda: {n: _requirements(s) for n, s in skills.items()})
        wanted = None
        if key[1]:
            progress = partial(ctx.agent.session.show_progress, agent=ctx.agent.node.id)
            listed, install = list(filter(None, needs.values())), needs.get(name, "")
            try:
                is_settled = old and not install
                wanted = (
                    image
                    if is_settled
                    else await self._sandboxes.prepare_image(listed, install, progress)
                )
            finally:
                progress("")
        if old and wanted == image:
            return old
        files = await asyncio.to_thread(_contents, skills, self.inputs)
        if old:  # packages have been added, which takes a new container
            files |= await old.new_files("work")
            await old.close()
        self._open[key] = wanted, (sandbox := await self._sandboxes.open(wanted))
        await sandbox.write(files)
        return sandbox

    async def _run(
        self, ctx: ToolContext, command: list[str], seconds: float, name: str = "", stdin: str = ""
    ) -> ToolResult:
        secrets = await asyncio.to_thread(_secrets, self.skills[name]) if name else {}
        sandbox = await self._sandbox(ctx, name)
        run = await sandbox.run(command, seconds, stdin, secrets)
        files = await _deliver(ctx, sandbox, secrets)
        note = f"\nStopped at the limit of {duration(seconds)}." * (run.exit_code is None)
        note += "\nKilled. It may have run out of memory." * (run.exit_code == -9)
        if len(files) == MAX_FILES:
            note += f"\nOnly {MAX_FILES} files are delivered at a time. Put them in an archive."
        result = {
            "exitCode": 124 if run.exit_code is None else run.exit_code,
            "stdout": _masked_text(run.stdout, secrets),
            "stderr": _masked_text(run.stderr, secrets) + note,
            "files": [file.name for file in files],
        }
        return ToolResult.of(result, failed=run.exit_code != 0, is_bounded=True, files=files)

    async def close(self) -> None:
        await asyncio.gather(*(sandbox.close() for _, sandbox in self._open.values()))


def _contents(skills: Mapping[str, Skill], inputs: Mapping[str, bytes | Path]) -> dict[str, bytes]:
    paths = {f"/skills/{n}/{k}": v for n, s in skills.items() for k, v in _files_of(s).items()}
    if sum(path.stat().st_size for path in paths.values()) > MAX_SKILL_BYTES:
        raise ToolError("The skills' files are over 200 MB, which is too much for the sandbox.")
    files = {**paths, **inputs}
    return {
        name: each if isinstance(each, bytes) else each.read_bytes() for name, each in files.items()
    }


def _masked(data: bytes, secrets: Mapping[str, str]) -> bytes:
    for name, value in secrets.items():
        data = data.replace(value.encode(), f"[masked:{name}]".encode())
    return data


def _masked_text(text: str, secrets: Mapping[str, str]) -> str:
    """Where long output was cut, a secret may have been cut in two, so its edges go as well."""
    text, longest = _masked(text.encode(), secrets).decode(), max(map(len, ["", *secrets.values()]))
    head, *cut = _CUT.split(text, maxsplit=1)
    return f"{head[: max(0, len(head) - longest)]}{cut[0]}{cut[1][longest:]}" if cut else text


async def _deliver(
    ctx: ToolContext, sandbox: Sandbox, secrets: Mapping[str, str]
) -> tuple[File, ...]:
    found, outputs = await sandbox.new_files(), ctx.config.paths.outputs
    saved = (
        save_file(outputs, _masked_text(name, secrets), _masked(data, secrets))
        for name, data in found.items()
    )
    return await asyncio.to_thread(tuple, saved)
