"""The rules on a protocol's sections. Those on its blocks are in `block_checks`."""

import re
from collections.abc import Mapping
from pathlib import Path

from octitui.config.json_schema import misfit
from octitui.config.yaml_reader import Keys
from octitui.errors import Issue
from octitui.protocols.block_checks import UPPER_SNAKE, Flow
from octitui.protocols.folders import is_named, protocols_in
from octitui.protocols.protocol import Protocol
from octitui.protocols.shapes import Resource, Value

KEBAB = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_PASCAL = re.compile(r"[A-Z][A-Za-z0-9]*")


def check_protocol(
    protocol: Protocol, prompts: Mapping[str, Path], references: Mapping[str, Path]
) -> None:
    _check_sections(protocol)
    _check_names(protocol)
    _check_values(protocol)
    _check_outside(protocol)
    used = _check_flows(protocol)
    for folder, files in (("prompts", prompts), ("references", references)):
        for name in (name for name in files if (folder, name) not in used):
            problem = f"Nothing uses {folder}/{name}.md. Name it in protocol.yaml, or delete it."
            protocol.issues.append(Issue(files[name], 1, "warning", problem))


def _check_sections(protocol: Protocol) -> None:
    document, chat = protocol.document, ("agent", "triggers", "handlers")
    needed, foreign = (("steps",), chat) if protocol.is_worker else (chat, ("steps", "output"))
    for section in needed:
        if not getattr(document, section):
            protocol.error((section,), f'The section "{section}" is missing or empty. Add it.')
    for section in (name for name in foreign if (name,) in protocol.lines):
        if protocol.is_worker:
            protocol.error((section,), f'A worker has no "{section}". Put its blocks under steps.')
        else:
            protocol.warn(
                (section,), f'Only a worker has "{section}". Set format in settings.json.'
            )
    for name in document.triggers.keys() - document.handlers.keys():
        protocol.error(
            ("triggers", name), f'The trigger "{name}" has no handler. Add one of that name.'
        )
    for name in document.handlers.keys() - document.triggers.keys():
        protocol.error(
            ("handlers", name), f'The handler "{name}" has no trigger. Add one of that name.'
        )
    if protocol.is_worker and document.output not in ("", *protocol.declared):
        protocol.error(("output",), f'"{document.output}" is not declared. Add it to variables.')


def _check_names(protocol: Protocol) -> None:
    document = protocol.document
    for section in ("triggers", "tools", "skills", "workers"):
        for name in getattr(document, section):
            if section in ("tools", "workers") and name.startswith("octavus_"):
                protocol.error(
                    (section, name), "Names that start with octavus_ are reserved. Rename it."
                )
            elif not KEBAB.fullmatch(name):
                protocol.warn((section, name), f'Write "{name}" in kebab-case, as in find-order.')
    for name in (name for name in document.types if not _PASCAL.fullmatch(name)):
        protocol.error(("types", name), f'Write the type "{name}" in PascalCase, as in OrderLine.')


def _check_values(protocol: Protocol) -> None:
    document, seen = protocol.document, dict[str, str]()
    for section in ("input", "variables", "resources"):
        for name, value in getattr(document, section).items():
            _check_value(protocol, (section, name), value)
            if (first := seen.setdefault(name, section)) != section:
                protocol.error((section, name), f'"{name}" is also in {first}. Rename one.')
    for trigger, declared in document.triggers.items():
        for name, value in declared.input.items():
            _check_value(protocol, ("triggers", trigger, "input", name), value)
    for tool, declared_tool in document.tools.items():
        for name, value in declared_tool.parameters.items():
            protocol.types.of(value, ("tools", tool, "parameters", name))


def _check_value(protocol: Protocol, keys: Keys, value: Value | Resource) -> None:
    if not UPPER_SNAKE.fullmatch(keys[-1]):
        protocol.error(keys, f'Write "{keys[-1]}" in UPPER_SNAKE, as in ORDER_ID.')
    schema = protocol.types.of(value, keys)
    is_plain_text = isinstance(value.default, str) and schema.keys() <= {"type", "description"}
    # The check is slow to load, and most defaults are text.
    if value.default is None or (is_plain_text and schema.get("type") == "string"):
        return
    if problem := misfit(value.default, schema):
        protocol.error((*keys, "default"), f"The default does not fit: {problem}. Correct it.")


def _check_outside(protocol: Protocol) -> None:
    """What the protocol wants from beyond its folder."""
    document = protocol.document
    for name, server in document.mcp_servers.items():
        if server.source != "remote" and (server.connection or server.execution):
            keys = "mcpServers", name, "connection" if server.connection else "execution"
            protocol.error(keys, f"Only a remote server has {keys[-1]}. Remove it.")
    for section in ("onDemandSkills", "onDemandMcpServers"):
        if (section,) in protocol.lines:
            protocol.warn((section,), f"{section} is ignored here. Declare each one that it needs.")
    siblings = protocols_in(protocol.folder.resolve().parent) if document.workers else []
    for name, worker in document.workers.items():
        if not any(is_named(folder, name) for folder in siblings):
            protocol.warn(
                ("workers", name), f'No folder beside this one holds the worker "{name}". Add it.'
            )
        for theirs, ours in worker.tools.items():
            if ours not in document.tools:
                protocol.error(
                    ("workers", name, "tools", theirs),
                    f'The tool "{ours}" is not declared. Add it to tools.',
                )


def _check_flows(protocol: Protocol) -> set[tuple[str, str]]:
    """Returns the files that they use."""
    document, used = protocol.document, set[tuple[str, str]]()
    if protocol.is_worker:
        Flow(protocol, {}, used).check_blocks(("steps",), document.steps)
        return used
    if document.agent:
        # Its prompt is rendered within each trigger, so it may see what any of them has.
        flow = Flow(
            protocol, {k: v for t in document.triggers.values() for k, v in t.input.items()}, used
        )
        flow.outputs.update(
            b.output for blocks in document.handlers.values() for b in blocks.values()
        )
        flow.check_thread(("agent",), document.agent)
    for name, blocks in document.handlers.items():
        inputs = document.triggers[name].input if name in document.triggers else {}
        Flow(protocol, inputs, used).check_blocks(("handlers", name), blocks)
    return used
