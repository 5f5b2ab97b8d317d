"""Web search, through the user's SearXNG or else by reading a search engine's pages."""

import asyncio
from typing import Annotated, NamedTuple

from msgspec import Meta

from octitui.agent.tool import Tool, ToolContext, ToolError, tool
from octitui.config.store import Config
from octitui.display import one_line
from octitui.models.http import Http
from octitui.tools.results import Text
from octitui.tools.service_calls import Service, ServiceError

SECONDS = 15
_STEADIER = "For steady results, the user can set web.searxngUrl."


class WebHit(NamedTuple):
    title: str
    url: str
    text: str


async def search_web(config: Config, http: Http, query: str, limit: int = 8) -> list[WebHit]:
    """Raises ToolError."""
    settings = config.settings.web
    if settings.searxng_url:
        return (await _searxng(http, settings.searxng_url, query))[:limit]
    return await asyncio.to_thread(_scrape, settings.backend.lower(), query, limit)


async def _searxng(http: Http, base: str, query: str) -> list[WebHit]:
    url, asked = (
        f"{base.rstrip('/').removesuffix('/search')}/search",
        {"q": query, "format": "json"},
    )
    try:
        answer = await Service(http, "SearXNG").json("GET", url, params=asked, timeout=SECONDS)
    except ServiceError as error:
        if error.status == 403:
            raise ToolError(
                "SearXNG refuses JSON. Add json to search.formats in its settings.yml."
            ) from error
        raise
    answer = answer if isinstance(answer, dict) else {}
    results = [each for each in answer.get("results") or () if each.get("url")]
    if not results and (failed := answer.get("unresponsive_engines")):
        raise ToolError(f"SearXNG's engines did not answer: {one_line(str(failed))}")
    return [WebHit(e.get("title") or "", e["url"], e.get("content") or "") for e in results]


def _scrape(backend: str, query: str, limit: int) -> list[WebHit]:
    from ddgs import DDGS
    from ddgs.engines import ENGINES
    from ddgs.exceptions import DDGSException

    # Given a name that it does not know, the library would send the query to every engine.
    known = [*ENGINES["text"], "auto"]
    if any(name.strip() not in known for name in backend.split(",")):
        raise ToolError(f'web.backend is "{backend}". Use one of: {", ".join(known)}.')
    try:
        results = DDGS(timeout=SECONDS).text(query, max_results=limit, backend=backend)
    except DDGSException as error:
        if "no results" in str(error).lower():  # which it also says when it is turned away
            raise ToolError(
                f"{backend} found nothing, or is limiting requests. {_STEADIER}"
            ) from error
        raise ToolError(f"The search failed: {one_line(str(error))} {_STEADIER}") from error
    return [WebHit(each["title"], each["href"], each["body"]) for each in results]


def search_tool(http: Http) -> Tool:
    @tool("websearch", "read", exposes="outside")
    async def websearch__search(
        ctx: ToolContext, query: Text, limit: Annotated[int, Meta(ge=1, le=20)] = 8
    ) -> str:
        """Search the web."""
        hits = await search_web(ctx.config, http, query, limit)
        lines = [f"{hit.title}\n{hit.url}\n{one_line(hit.text, 400)}".strip() for hit in hits]
        return "\n\n".join(lines) or "Nothing was found. Try other words."

    return websearch__search
