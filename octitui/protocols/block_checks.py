"""The rules on blocks and threads, which depend on what came before in the handler."""

import re
from collections.abc import Collection, Mapping
from typing import Any, Literal

from octitui.config.json_schema import misfit
from octitui.config.yaml_reader import Keys
from octitui.errors import Issue, suggest
from octitui.protocols.protocol import Protocol
from octitui.protocols.settings import READERS
from octitui.protocols.shapes import (
    IDLE_FIELDS,
    KINDS,
    Block,
    Blocks,
    Resource,
    Thread,
    Value,
    mapping_of,
)
from octitui.protocols.templates import Tag, Template
from octitui.protocols.types import Schema

UPPER_SNAKE = re.compile(r"[A-Z][A-Z0-9_]*")
PROVIDER_TOOLS = ("web-search", "code-execution")
_OF_EVERY_BLOCK = ("block", "type", "display", "description", "title")


class Flow:
    """Walks one handler, knowing the values and the threads that exist at each block."""

    def __init__(
        self, protocol: Protocol, inputs: Mapping[str, Value], used: set[tuple[str, str]]
    ) -> None:
        self._protocol, self._document, self._used = protocol, protocol.document, used
        self._error, self._warn = protocol.error, protocol.warn
        self._inputs = {**self._document.input, **inputs}
        self._declared: dict[str, Value | Resource] = {**protocol.declared, **inputs}
        self.outputs: set[str] = set()
        self._threads = set() if protocol.is_worker else {"main"}

    def _is_value(self, name: Any) -> bool:
        return isinstance(name, str) and (name in self._declared or name in self.outputs)

    def _need_value(self, keys: Keys, name: Any) -> None:
        if name and not self._is_value(name):
            near = suggest(str(name), self._declared) if self._declared else ""
            self._error(
                keys, f'"{name}" is not declared, nor an earlier output. Declare it. {near}'.strip()
            )

    def _need_declared(
        self, keys: Keys, name: str, section: str, declared: Collection[str]
    ) -> None:
        if name and name not in declared:
            near = suggest(name, declared) if declared else ""
            self._error(keys, f'"{name}" is not declared. Add it to {section}. {near}'.strip())

    def check_blocks(self, parent: Keys, blocks: Blocks) -> None:
        for name, block in blocks.items():
            keys = (*parent, name)
            if block.block and block.type and block.block != block.type:
                self._error((*keys, "type"), '"block" and "type" differ. Keep only "block".')
            elif block.kind not in KINDS:
                fault = f'"{block.kind}" is no kind of block.' if block.kind else 'Set "block".'
                place = (*keys, "block" if block.block else "type")
                self._error(place, f"{fault} {suggest(block.kind, KINDS)}")
            else:
                self._check_fields(keys, block)
                self._check_block(keys, name, block)
            self._check_output(keys, block.output)

    def _check_fields(self, keys: Keys, block: Block) -> None:
        kind, lines = KINDS[block.kind], self._protocol.lines
        taken = (*kind.required.split(), *kind.optional.split(), *_OF_EVERY_BLOCK)
        for field in Block.__struct_encode_fields__:
            if (*keys, field) in lines and field not in taken:
                self._warn(
                    (*keys, field), f'{block.kind} takes no "{field}". {suggest(field, taken)}'
                )
            elif (*keys, field) not in lines and field in kind.required.split():
                self._error(keys, f'{block.kind} needs "{field}". Add it.')
        if not kind.works_here:
            self._warn(keys, f"{block.kind} is not available here, so this block is skipped.")

    def _check_block(self, keys: Keys, name: str, block: Block) -> None:
        document = self._document
        if block.kind in ("add-message", "next-message", "serialize-thread") or (
            block.kind == "generate-image" and block.thread
        ):
            self._need_thread(keys, block.thread or "main")
        match block.kind:
            case "add-message":
                self._check_prompt(keys, "prompt", block.prompt, block.input)
                self._need_value((*keys, "uiContent"), block.ui_content)
                for each in block.files:
                    self._need_value((*keys, "files"), each)
                    if (value := self._declared.get(each)) and value.type in ("string", "integer"):
                        self._warn(
                            (*keys, "files"), f"{each} is a {value.type}. Give it the type file."
                        )
            case "next-message" if block.response_type:
                schema = self._protocol.types.named(
                    block.response_type, place := (*keys, "responseType")
                )
                if (schema or block.response_type == "unknown") and schema.get("type") != "object":
                    self._error(place, "A responseType must be an object type. Wrap it in one.")
            case "tool-call":
                self._need_declared((*keys, "tool"), block.tool, "tools", document.tools)
                tool = document.tools.get(block.tool)
                self._check_arguments(keys, block.input, tool.parameters if tool else None)
            case "run-worker":
                self._need_declared((*keys, "worker"), block.worker, "workers", document.workers)
                self._check_arguments(keys, block.input, None)
            case "set-resource":
                self._need_declared(
                    (*keys, "resource"), block.resource, "resources", document.resources
                )
                self._need_value((*keys, "value"), block.value)
                self._check_writable((*keys, "resource"), block.resource)
            case "start-thread":
                if (thread := block.thread or name) == "main":
                    self._error(
                        (*keys, "thread"), '"main" exists already. Give the thread another name.'
                    )
                self._threads.add(thread)
                self.check_thread(keys, block)
            case "serialize-thread" if block.format not in ("markdown", "json"):
                self._error((*keys, "format"), "The format is markdown or json.")
            case "generate-image":
                self._check_settings(keys, block)
                self._need_value((*keys, "prompt"), block.prompt)
                for each in block.reference_images:
                    self._need_value((*keys, "referenceImages"), each)

    def _need_thread(self, keys: Keys, thread: str) -> None:
        if thread not in self._threads:
            fix = "Add a start-thread block before this one, and name its thread here."
            self._error((*keys, "thread"), f'There is no thread "{thread}" yet. {fix}')

    def _check_writable(self, keys: Keys, name: str) -> None:
        resource = self._document.resources.get(name)
        if name in self._inputs or (resource and resource.readonly):
            what = "an input" if name in self._inputs else "readonly"
            self._error(keys, f'"{name}" is {what}, so nothing may write to it. Use a variable.')

    def _check_output(self, keys: Keys, name: str) -> None:
        self._check_writable((*keys, "output"), name)
        if name and not self._is_value(name):
            self._warn((*keys, "output"), f'"{name}" is not declared. Add it to variables.')
            self.outputs.add(name)

    def _mapping(self, keys: Keys, written: Any) -> dict[str, Any]:
        if (mapping := mapping_of(written)) is None:
            self._error((*keys, "input"), "Write it as [NAME, LABEL: NAME] or as {LABEL: NAME}.")
        return mapping or {}

    def _check_arguments(
        self, keys: Keys, written: Any, parameters: Mapping[str, Value] | None
    ) -> None:
        given = self._mapping(keys, written)
        for name, source in given.items():
            place = (*keys, "input", name)
            if parameters is not None and name not in parameters:
                near = suggest(name, parameters) if parameters else "It takes none."
                self._error(place, f'The tool has no parameter "{name}". {near}')
            if self._is_value(source):
                continue
            wanted = (
                self._protocol.types.of(parameters[name])
                if parameters and name in parameters
                else {}
            )
            if not isinstance(source, str):
                self._check_literal(place, source, wanted)
                continue
            if re.fullmatch(r"\w+\.[\w.]+", source) and self._is_value(source.partition(".")[0]):
                self._error(
                    place,
                    f"{source} uses dot access. Pass the whole value.",
                )
            elif UPPER_SNAKE.fullmatch(source):
                self._warn(
                    place,
                    f'"{source}" is passed as text. If it is a value, declare it.',
                )
            else:
                self._check_literal(place, source, wanted)
        for name, parameter in (parameters or {}).items():
            if name not in given and not parameter.optional and parameter.default is None:
                self._error((*keys, "input"), f'The tool needs "{name}". Add it to input.')

    def _check_literal(self, keys: Keys, literal: Any, schema: Schema) -> None:
        if literal is not None and (problem := misfit(literal, schema)):
            self._warn(keys, f"The call will fail: {problem}. Correct the value.")

    def check_thread(self, keys: Keys, thread: Thread) -> None:
        document, is_main = self._document, keys == ("agent",)
        needed = ["model"] * (is_main or self._protocol.is_worker) + ["system"] * is_main
        for field in (field for field in needed if (*keys, field) not in self._protocol.lines):
            self._error(keys, f'"{field}" is missing. Add it.')
        self._check_prompt(keys, "system", thread.system, thread.input)
        self._check_settings(keys, thread)
        for section, names, declared in (
            ("tools", thread.tools, document.tools.keys()),
            ("skills", thread.skills, document.skills.keys()),
            ("workers", thread.workers, document.workers.keys()),
            ("mcpServers", thread.mcp_servers, document.mcp_servers.keys()),
        ):
            for place, name in enumerate(names):
                self._need_declared((*keys, section, str(place)), name, section, declared)
        for name in thread.listed_references.names:
            self._used.add(("references", name))
            if name not in self._protocol.references:
                self._error((*keys, "references"), f"There is no references/{name}.md. Create it.")
        for field in (field for field in IDLE_FIELDS if (*keys, field) in self._protocol.lines):
            self._warn((*keys, field), f"{field} is not available here, so it is ignored.")
        self._check_anthropic((*keys, "anthropic"), thread)

    def _check_settings(self, keys: Keys, thread: Thread) -> None:
        for (attribute, field), read in READERS.items():
            if not (written := getattr(thread, attribute)) or self._is_value(written):
                continue
            try:
                read(written)
            except ValueError as error:
                if UPPER_SNAKE.fullmatch(written):
                    self._need_value((*keys, field), written)
                else:
                    self._error((*keys, field), f'"{written}" is no {field}. {error}')

    def _check_anthropic(self, keys: Keys, thread: Thread) -> None:
        if not thread.anthropic:
            return
        model = thread.model or (self._document.agent or thread).model
        provider, slash, _ = model.partition("/")
        if slash and provider.lower() != "anthropic":
            problem = '"anthropic" options require an anthropic model.'
            self._error(keys, f'{problem} Current model provider: "{provider}"')
        for name in (name for name in thread.anthropic.tools if name not in PROVIDER_TOOLS):
            self._error(
                (*keys, "tools", name),
                f'Anthropic has no tool "{name}". Use web-search or code-execution.',
            )

    def _check_prompt(self, keys: Keys, field: str, name: str, written: Any) -> None:
        mapping, protocol = self._mapping(keys, written), self._protocol
        for source in mapping.values():
            self._need_value((*keys, "input"), source or "null")
        self._used.add(("prompts", name := name.lower()))
        if template := protocol.prompts.get(name):
            self._used.update(("prompts", each) for each in template.includes)
            if not protocol.prompt_texts[name].strip():
                self._warn((*keys, field), f"prompts/{name}.md is empty. Write the prompt.")
            self._check_template(template, mapping, ".".join(keys))
        elif ".." in name.split("/") or name.startswith("/"):
            self._error(
                (*keys, field), "This path leaves the prompts folder. Move the file into it."
            )
        elif name and name not in protocol.prompt_texts:
            fix = (
                "Leave out the .md." if name.endswith(".md") else "Create it, or correct the name."
            )
            self._error((*keys, field), f"There is no prompts/{name}.md. {fix}")

    def _check_template(self, template: Template, mapping: Mapping[str, Any], user: str) -> None:
        def report(
            tag: Tag, message: str, severity: Literal["error", "warning"] = "warning"
        ) -> None:
            self._protocol.issues.append(Issue(tag.file, tag.line, severity, message, user))

        for tag in template.strays:
            report(tag, f"{tag.written} stays as written. There are only #if, else if and else.")
        for tag in template.placeholders:
            if "." in tag.content:
                report(
                    tag,
                    f"{tag.written} uses dot access, so it stays as written. Drop the dot.",
                )
            elif tag.content not in mapping:
                report(
                    tag,
                    f"{tag.written} stays as written. Add {tag.content} to the input of {user}.",
                )
        for tag, name, _, text in template.conditions:
            value = self._declared.get(str(mapping.get(name)))
            options = self._protocol.types.of(value).get("enum") if value else None
            if name not in mapping and not self._is_value(name):
                report(
                    tag,
                    f'"{name}" is not declared. Declare it, and add it to the input of {user}.',
                    "error",
                )
            elif name not in mapping:
                report(tag, f"{name} counts as absent here. Add it to the input of {user}.")
            elif options and text is not None and text not in options:
                report(tag, f'{name} is never "{text}". {suggest(text, options)}', "error")
