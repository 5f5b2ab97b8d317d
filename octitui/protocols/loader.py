"""Reads a protocol's folder, and finds every issue in it."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

import msgspec

from octitui.config.files import decode, read_bytes
from octitui.config.json_schema import misfit
from octitui.config.yaml_reader import loose, survey_yaml
from octitui.errors import FileError, Issue
from octitui.protocols.checks import KEBAB, check_protocol
from octitui.protocols.folders import main_file, own_files
from octitui.protocols.protocol import Protocol, Reference
from octitui.protocols.shapes import Document
from octitui.protocols.templates import Template
from octitui.protocols.types import Types
from octitui.skills.front_matter import read_document
from octitui.skills.reader import read_skill


class _Settings(msgspec.Struct):
    slug: str
    name: str
    format: str
    description: str | None = None


def load_protocol(
    folder: Path, has_skill: Callable[[str], object], drafts: Mapping[Path, str] | None = None
) -> tuple[Protocol | None, list[Issue]]:
    """No protocol if there is an error. `drafts` stand in for files that are being edited."""
    loader = _Loader(folder, drafts or {})
    protocol = loader.load(has_skill)
    issues = sorted(set(loader.issues), key=lambda each: (each.file, each.line, each.message))
    return None if any(each.severity == "error" for each in issues) else protocol, issues


class _Loader:
    def __init__(self, folder: Path, drafts: Mapping[Path, str]) -> None:
        self._folder, self._drafts = folder, drafts
        self._files = own_files(folder) | {
            p.relative_to(folder).as_posix().lower(): p for p in drafts
        }
        self.issues: list[Issue] = []

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except FileError as error:
            self.issues.append(Issue.of(error))

    def _read(self, path: Path) -> str:
        if not path.resolve().is_relative_to(self._folder.resolve()):
            raise FileError(path, 1, "This link leaves the protocol's folder. Copy the file in.")
        return self._drafts[path] if path in self._drafts else decode(path, read_bytes(path))

    def _below(self, folder: str) -> dict[str, Path]:
        """Markdown files, by their name as the protocol writes it."""
        names = (re.fullmatch(rf"{folder}/(.+)\.md", name) for name in self._files)
        return {match[1]: self._files[match[0]] for match in names if match}

    def load(self, has_skill: Callable[[str], object]) -> Protocol | None:
        file, source, document = main_file(self._folder), "", None
        with self._reporting():
            if not file.exists():
                raise FileError(file, 1, "There is no protocol.yaml. Create it, or check the path.")
            document, issues, lines = survey_yaml(file, source := self._read(file), Document)
            self.issues += issues
        if not document:
            return None
        name = self._folder.resolve().name
        protocol = Protocol(file, source, document, lines, name, name, issues=self.issues)
        protocol.types = Types(document.types, protocol.error, protocol.warn)
        for read in (self._read_settings, self._read_code):
            with self._reporting():
                read(protocol)
        self._read_prompts(protocol)
        self._read_references(protocol)
        self._read_skills(protocol, has_skill)
        if document.tools or document.types:
            misfit(None, {})  # loads its library here, and not later on the event loop
        check_protocol(protocol, self._below("prompts"), self._below("references"))
        return protocol

    def _read_settings(self, protocol: Protocol) -> None:
        if not (path := self._files.get("settings.json")):
            return
        text, example = (
            self._read(path),
            '{"slug": "my-agent", "name": "My agent", "format": "interactive"}',
        )
        protocol.is_worker = '"worker"' in text  # so that a fault here brings no others
        try:
            settings = msgspec.json.decode(text, type=_Settings)
        except (msgspec.DecodeError, RecursionError) as error:
            place = re.search(r"\(byte (\d+)\)", str(error))
            line = text.encode().count(b"\n", 0, int(place[1])) + 1 if place else 1
            raise FileError(path, line, f"{error}. Write it like {example}") from error
        protocol.slug, protocol.name = settings.slug, settings.name
        protocol.description, protocol.is_worker = (
            settings.description or "",
            settings.format == "worker",
        )
        for key, is_right, fix in (
            (
                "slug",
                KEBAB.fullmatch(settings.slug),
                "Write the slug in kebab-case, as in my-agent.",
            ),
            ("name", settings.name.strip(), "The name is empty. Give it one."),
            (
                "format",
                settings.format in ("interactive", "worker"),
                "The format is interactive or worker.",
            ),
        ):
            if not is_right:
                line = text.count("\n", 0, text.find(f'"{key}"')) + 1
                self.issues.append(Issue(path, line, "error", fix, key))

    def _read_prompts(self, protocol: Protocol) -> None:
        files = self._below("prompts")
        for name, path in files.items():
            protocol.prompt_texts[name] = ""
            with self._reporting():
                protocol.prompt_texts[name] = self._read(path)
        faults = {}
        for name in files:
            try:
                protocol.prompts[name] = Template(name, protocol.prompt_texts, files)
            except FileError as error:
                faults[name] = Issue.of(error)
        # A conditional may open in one file and close in another.
        included = {name for template in protocol.prompts.values() for name in template.includes}
        self.issues += (issue for name, issue in faults.items() if name not in included)

    def _read_references(self, protocol: Protocol) -> None:
        for name, path in self._below("references").items():
            protocol.references[name] = Reference("", "")
            with self._reporting():
                document = read_document(self._read(path))
                if not KEBAB.fullmatch(name):
                    raise FileError(path, 1, "Name the file in kebab-case, as in price-list.md.")
                if not ((description := document.fields.get("description")) and description.value):
                    raise FileError(
                        path, 1, "Start the file with description: … between two lines of ---."
                    )
                protocol.references[name] = Reference(str(description.value), document.body)

    def _read_skills(self, protocol: Protocol, has_skill: Callable[[str], object]) -> None:
        for name in protocol.document.skills:
            if own := self._files.get(f"skills/{name.lower()}/skill.md"):
                with self._reporting():
                    protocol.skills[name] = read_skill(own.parent)
            elif not has_skill(name):
                fix = f"Put it in skills/{name}, or run: octitui add {name}"
                protocol.warn(("skills", name), f'The skill "{name}" is not installed. {fix}')

    def _read_code(self, protocol: Protocol) -> None:
        """Nothing is run: the functions are found by reading."""
        if not (path := self._files.get("tools.py")):
            return
        protocol.code = self._read(path)
        beside = [p for name, p in self._files.items() if re.fullmatch(r"[^/]+\.py", name)]
        protocol.code_version = sha256("\0".join(map(self._read, beside)).encode()).hexdigest()
        try:
            module = ast.parse(protocol.code)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            problem = f"This is not Python: {getattr(error, 'msg', error)}. Correct the line."
            raise FileError(path, getattr(error, "lineno", 1) or 1, problem) from error
        functions = {
            loose(node.name): node
            for node in module.body
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        }
        for name, tool in protocol.document.tools.items():
            if function := functions.get(loose(name)):
                protocol.functions[name] = function.name
                taken = {
                    loose(each.arg) for each in (*function.args.args, *function.args.kwonlyargs)
                }
                lacking = [each for each in tool.parameters if loose(each) not in taken]
                if lacking and not function.args.kwarg:
                    problem = (
                        f"{name} is called with {', '.join(lacking)}. Add that to the function."
                    )
                    self.issues.append(Issue(path, function.lineno, "warning", problem))
