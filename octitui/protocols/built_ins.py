"""The tools that a thread gets from its settings: references, images and web search."""

import asyncio
import base64
from collections.abc import Mapping
from typing import Any

from octitui.agent.tool import Tool, ToolContext, ToolError, ToolResult, tool
from octitui.errors import SetupError, suggest
from octitui.journal.files import path_of, save_file
from octitui.models.http import proxy_for
from octitui.models.providers import provider_named
from octitui.processes.worker import WorkerError
from octitui.protocols.backends import allowed
from octitui.protocols.host import Host
from octitui.protocols.protocol import Reference
from octitui.protocols.values import file_value, files_in
from octitui.tools.web.search import search_web

_RATIOS = {"1024x1024": "1:1", "1792x1024": "16:9", "1024x1792": "9:16"}
_FORMATS = {b"\xff\xd8": "jpg", b"RI": "webp"}


def reference_guide(references: Mapping[str, Reference]) -> str:
    lines = [f"- {name}: {each.description}" for name, each in references.items()]
    return "\n".join(
        ["Read these with octavus_reference_read when they bear on the request:", *lines]
    )


def reference_tools(references: Mapping[str, Reference]) -> list[Tool]:
    async def octavus_reference_list(ctx: ToolContext) -> ToolResult:
        """List the reference documents."""
        return ToolResult.of(
            [{"name": k, "description": v.description} for k, v in references.items()]
        )

    async def octavus_reference_read(ctx: ToolContext, name: str) -> str:
        """Read a reference document."""
        if name not in references:
            raise ToolError(f'There is no reference "{name}". {suggest(name, references)}')
        return references[name].text

    return [
        Tool(each, "protocol", "read") for each in (octavus_reference_list, octavus_reference_read)
    ]


@tool("protocol", "send", ruling=allowed, exposes="outside")
async def octavus_web_search(ctx: ToolContext, query: str) -> ToolResult:
    """Search the web."""
    hits = await search_web(ctx.config, ctx.agent.gate.models.http, query, limit=8)
    return ToolResult.of([{"title": hit.title, "url": hit.url, "text": hit.text} for hit in hits])


def _shape(model: str, ratio: str, resolution: str | None) -> dict[str, Any]:
    if model.startswith("gemini/"):
        return {
            "imageConfig": {"aspectRatio": ratio}
            | ({"imageSize": resolution} if resolution else {})
        }
    try:
        width, height = map(float, ratio.split(":"))
    except ValueError:
        raise ToolError("Write the aspect ratio like 16:9.") from None
    long = 1536 if "gpt-image" in model else 1792
    return {"size": f"{long if width > height else 1024}x{long if height > width else 1024}"}


def image_tool(
    host: Host, model: str, resolution: str | None = None, may_skip: bool = False
) -> Tool:
    """With `may_skip`, a model that cannot be had here gives a warning, and no image."""

    async def octavus_generate_image(
        ctx: ToolContext,
        prompt: str,
        aspect_ratio: str = "",
        size: str = "",
        reference_images: tuple[str, ...] = (),
    ) -> ToolResult:
        """Make an image, which the user sees. referenceImages are the URLs of earlier files."""
        models, outputs = ctx.agent.gate.models, ctx.config.paths.outputs
        shape = _shape(model, aspect_ratio or _RATIOS.get(size, "1:1"), resolution)
        files = await asyncio.to_thread(files_in, outputs, list(reference_images))
        try:
            models.check(model)
            # For images, litellm overlooks the variable that moves OpenAI's address.
            address = {"api_base": models.address("openai")} if model.startswith("openai/") else {}
            made = await models.litellm.ask(
                "draw",
                body={"model": model, "prompt": prompt, **shape, **address},
                references=[str(path_of(outputs, file)) for file in files],
            )
            if made.get("status") in (0, 404):
                title = provider_named(model.partition("/")[0]).title
                raise SetupError(f"{title} does not serve {model} here.")
        except SetupError as error:
            if not may_skip:
                raise
            ctx.agent.session.notice(f"No image was made. {error}", "warning")
            return ToolResult.of({"url": ""})
        except WorkerError as error:
            raise ToolError(f"litellm failed: {error}.") from error
        if "status" in made:
            raise ToolError(f"{model} answered {made['status']}: {made['message']}")
        ctx.agent.session.journal.add_spend(made["cost"] or 0)
        if made["data"]:
            data = base64.b64decode(made["data"])
        else:
            async with (await models.http.session()).get(
                made["url"], proxy=proxy_for(made["url"])
            ) as reply:
                if not reply.ok:
                    raise ToolError(f"The image was made, but fetching it gave {reply.status}.")
                data = await reply.read()
        name = f"image.{_FORMATS.get(data[:2], 'png')}"
        file = await asyncio.to_thread(save_file, outputs, name, data)
        return ToolResult.of(file_value(outputs, file, host.link), files=(file,))

    return Tool(octavus_generate_image, "protocol", "send", ruling=allowed)
