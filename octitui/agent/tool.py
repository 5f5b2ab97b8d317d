"""A tool is a typed function. Its signature is its schema, and its docstring its description."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_type_hints

import msgspec
from msgspec import Struct, field

from octitui.config.json_schema import misfit
from octitui.config.store import Config
from octitui.journal.events import Exposure, File, Versions
from octitui.journal.nodes import ToolStep

if TYPE_CHECKING:
    from octitui.agent.loop import Agent

Effect = Literal["read", "edit", "run", "send", "delegate"]
Arguments = dict[str, Any]
_UNSAID = ("title", "additionalProperties", "anyOf", "minLength", "maxLength", "minimum")


class ToolError(Exception):
    """Goes to the model as the call's result, so it says what to try next."""


class ToolResult(Struct, frozen=True):
    output: str
    failed: bool = False
    is_bounded: bool = False  # the tool has kept it short, in a way that keeps its form
    exit_code: int | None = None
    diff: str = ""
    changed: tuple[str, ...] = ()
    seen: dict[str, str] = {}
    is_json: bool = False  # the output stands for a value
    files: tuple[File, ...] = ()  # for the user, who sees them in the chat

    @classmethod
    def of(cls, value: object, **more: Any) -> "ToolResult":
        """Text as it is, and any other value as JSON."""
        if isinstance(value, str):
            return cls(value, **more)
        return cls(msgspec.json.encode(value).decode(), is_json=True, **more)


class Verdict(Struct, frozen=True):
    action: Literal["allow", "ask", "deny"]
    reason: str = ""
    rules: tuple[str, ...] = ()  # those that would allow this call from now on
    needs_person: bool = False  # `--yes` is no answer


class ToolContext(Struct):
    agent: "Agent"
    step: ToolStep
    config: Config
    may_read: Callable[[Path], bool]
    output_so_far: Callable[[], str] = str  # kept if the call is cancelled
    cancelled: threading.Event = field(default_factory=threading.Event)
    exposures: dict[Exposure, str] = {}  # what this call reads
    versions: Versions = {}  # of the files that it changed
    previewed: dict[str, str] = {}  # hashes behind the approved diff

    @property
    def workspace(self) -> Path:
        access = self.agent.session.access
        return access.workspace if access else self.config.paths.workspace

    def locate(self, path: str) -> Path:
        """The path in a real folder. Its last part may still be a link."""
        located = self.workspace / (Path(path).expanduser() if path.startswith("~/") else path)
        return (
            located.resolve() if located.name == ".." else located.parent.resolve() / located.name
        )

    def name_of(self, path: Path) -> str:
        inside = path.is_relative_to(self.workspace)
        return (path.relative_to(self.workspace) if inside else path).as_posix()


class Tool(Struct, frozen=True, eq=False, dict=True):
    function: Callable[..., Any]  # one that is not async runs in a thread
    family: str
    effect: Effect
    paths: tuple[str, ...] = ()  # the arguments that name files
    preview: Callable[..., str] | None = None  # the diff that the call would make
    depths: tuple[int, ...] | None = None  # if set, agents have it by their depth, not their role
    exposes: Exposure | None = None  # what its results are, for the flow guard
    essential: bool = False  # small models get only these
    waits: bool = False  # for a person, so the agent's clock does not run
    command: str = ""  # the argument that holds a shell command
    # Given the call's context and arguments, in a thread, it rules in place of `effect`'s default.
    ruling: Callable[..., Verdict | None] | None = None
    describe: Callable[..., str] | None = None  # what an approval shows in place of the arguments

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def _shape(self) -> type[msgspec.Struct]:
        hints = get_type_hints(self.function, include_extras=True)
        _, *parameters = inspect.signature(self.function).parameters.values()
        fields = [
            (
                each.name,
                hints[each.name],
                msgspec.NODEFAULT if each.default is each.empty else each.default,
            )
            for each in parameters
        ]
        return msgspec.defstruct(self.name, fields, rename="camel", forbid_unknown_fields=True)

    @cached_property
    def argument_names(self) -> list[str]:
        return list(
            msgspec.json.decode(self.schema)["function"]["parameters"].get("properties", ())
        )

    @cached_property
    def schema(self) -> str:
        return self._describe(brief=False)

    @cached_property
    def brief_schema(self) -> str:
        """One line of description, and no optional arguments."""
        return self._describe(brief=True)

    def _describe(self, brief: bool) -> str:
        schema = msgspec.json.schema(self._shape)
        parameters = _plain(schema, schema["$defs"])
        paragraphs = [
            " ".join(each.split()) for each in (self.function.__doc__ or "").split("\n\n")
        ]
        if brief:
            kept = (*parameters.get("required", ()), *self.paths)
            parameters["properties"] = {
                name: {"type": each["type"]}
                for name, each in parameters["properties"].items()
                if name in kept
            }
        description = paragraphs[0] if brief else " ".join(paragraphs).strip()
        return _function_schema(self.name, description, parameters)

    def parse(self, arguments: Arguments) -> Arguments:
        """Models send null for what they mean to leave out, and numbers as text."""
        given = {name: value for name, value in arguments.items() if value is not None}
        try:
            return msgspec.structs.asdict(msgspec.convert(given, self._shape, strict=False))
        except msgspec.ValidationError as error:
            names = ", ".join(self._shape.__struct_encode_fields__)
            problem = f"Wrong arguments: {error}. {self.name} takes: {names}. Correct the call."
            raise ToolError(problem) from error

    async def run(self, context: ToolContext, arguments: Arguments) -> ToolResult:
        if inspect.iscoroutinefunction(self.function):
            result = await self.function(context, **arguments)
        else:
            result = await asyncio.to_thread(self.function, context, **arguments)
        return result if isinstance(result, ToolResult) else ToolResult(result)


class DeclaredTool(Tool, frozen=True, kw_only=True):
    """One that comes as JSON Schema. Its functions get the context, and `arguments` as a dict."""

    declared_name: str
    description: str
    parameters: dict[str, Any]

    @property
    def name(self) -> str:
        return self.declared_name

    def _describe(self, brief: bool) -> str:
        return _function_schema(self.name, self.description, self.parameters)

    def parse(self, arguments: Arguments) -> Arguments:
        required = self.parameters.get("required", ())
        given = {k: v for k, v in arguments.items() if v is not None or k in required}
        if problem := misfit(given, self.parameters):
            raise ToolError(f"Wrong arguments: {problem}. Correct the call.")
        return {"arguments": given}


def _function_schema(name: str, description: str, parameters: dict[str, Any]) -> str:
    function = {"name": name, "description": description, "parameters": parameters}
    return msgspec.json.encode({"type": "function", "function": function}).decode()


def tool(family: str, effect: Effect, **options: Any) -> Callable[[Callable[..., Any]], Tool]:
    return lambda function: Tool(function, family, effect, **options)


def _plain(schema: Any, definitions: dict[str, Any]) -> Any:
    """Without references, nulls, titles and obvious bounds: they cost tokens, or trip servers."""
    if "$ref" in schema:
        definition = definitions[schema["$ref"].rsplit("/", 1)[1]]
        return _plain({k: v for k, v in definition.items() if k != "description"}, definitions)
    plain = {k: v for k, v in schema.items() if k not in _UNSAID and (v or k == "properties")}
    if options := [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]:
        plain |= _plain(options[0], definitions)
    if "enum" in plain:
        plain["type"] = "string"
    if "items" in plain:
        plain["items"] = _plain(plain["items"], definitions)
    if "properties" in plain:
        plain["properties"] = {k: _plain(v, definitions) for k, v in plain["properties"].items()}
    return plain
