"""Workflows in n8n. Its API cannot start one, so a run goes through the workflow's webhook node."""

from typing import Annotated, Any
from urllib.parse import quote

import msgspec
from msgspec import Meta

from octitui.agent.parts import Parts
from octitui.agent.tool import Tool, ToolContext
from octitui.agent.toolbox import Family
from octitui.tools.service_calls import Service, ServiceError

KEY, PAGE = "N8N_API_KEY", 250
Limit = Annotated[int, Meta(ge=1, le=1000)]
_ONLY_STARTED = "That does not mean that it succeeded: see its executions."


class N8n:
    def __init__(self, parts: Parts) -> None:
        self._config, self._http = parts.config, parts.models.http
        tools = (
            Tool(self.n8n__workflows, "n8n", "read"),
            Tool(self.n8n__run, "n8n", "send", exposes="outside"),
            Tool(self.n8n__executions, "n8n", "read", exposes="private"),
        )
        parts.toolbox.add(Family("n8n", tools, self.missing))

    def missing(self) -> str:
        if not self._config.settings.n8n.url:
            return f"Run: octitui config set n8n.url <address>, and octitui config set {KEY}"
        return "" if self._config.secrets.get(KEY) else f"Run: octitui config set {KEY}"

    @property
    def _url(self) -> str:
        return self._config.settings.n8n.url.rstrip("/").removesuffix("/api/v1")

    async def _get(self, path: str, **query: Any) -> dict[str, Any]:
        if step := self.missing():
            raise ServiceError(f"n8n is not configured. {step}")
        key = self._config.secrets.get(KEY)
        answer = await Service(self._http, "n8n", [key]).json(
            "GET",
            f"{self._url}/api/v1/{path}",
            params={name: value for name, value in query.items() if value},
            headers={"X-N8N-API-KEY": key},
            allow_redirects=False,  # the key would go along
        )
        return answer if isinstance(answer, dict) else {}

    async def _table(self, path: str, columns: tuple[str, ...], limit: int, **query: str) -> str:
        items: list[dict[str, Any]] = []
        cursor = None
        while len(items) < limit and cursor != "":
            page = await self._get(path, limit=min(limit, PAGE), cursor=cursor, **query)
            items += page.get("data") or []
            cursor = page.get("nextCursor") or ""
        lines = [", ".join(f"{name}: {each.get(name)}" for name in columns) for each in items]
        more = ["There are more. Raise limit to see them."] * bool(cursor or items[limit:])
        return "\n".join(lines[:limit] + more) or f"There are no {path}."

    async def n8n__workflows(self, ctx: ToolContext, limit: Limit = 100) -> str:
        """List the n8n workflows."""
        return await self._table("workflows", ("id", "name", "active"), limit)

    async def n8n__executions(
        self, ctx: ToolContext, workflow_id: str = "", id: str = "", limit: Limit = 20
    ) -> str:
        """List a workflow's latest executions, or with `id` show one in full."""
        if id:
            found = await self._get(f"executions/{quote(id, safe='')}", includeData="true")
            found.pop("workflowData", None)
            return msgspec.json.encode(found).decode()
        columns = "id", "workflowId", "status", "startedAt"
        return await self._table("executions", columns, limit, workflowId=workflow_id)

    async def n8n__run(
        self, ctx: ToolContext, workflow_id: str, data: dict[str, Any] | None = None
    ) -> str:
        """Start an n8n workflow through its webhook node."""
        return await self.start(await self.entrance(workflow_id), data or {})

    async def entrance(self, workflow_id: str) -> tuple[str, str]:
        """The method and the address that start the workflow."""
        workflow = await self._get(f"workflows/{quote(workflow_id, safe='')}")
        for node in workflow.get("nodes") or ():
            if node.get("type") == "n8n-nodes-base.webhook" and not node.get("disabled"):
                given = node.get("parameters") or {}
                methods = given.get("httpMethod") or "GET"
                if isinstance(methods, list):
                    methods = "POST" if "POST" in methods else methods[0]
                path = str(given.get("path") or node.get("webhookId", "")).lstrip("/")
                return methods, f"{self._url}/webhook/{quote(path)}"
        raise ServiceError(f"Workflow {workflow_id} has no Webhook node. Add one in n8n to run it.")

    async def start(self, entrance: tuple[str, str], data: Any) -> str:
        method, url = entrance
        content: dict[str, Any] = {"json": data}
        if method in ("GET", "HEAD"):
            pairs = data.items() if isinstance(data, dict) else [("data", data)]
            as_text = {
                k: v if isinstance(v, str) else msgspec.json.encode(v).decode() for k, v in pairs
            }
            content = {"params": as_text}
        try:
            reply = await Service(self._http, "n8n").request(method, url, is_read=False, **content)
        except ServiceError as error:
            fixes = {
                404: " The workflow is not active, or its node takes another method.",
                403: " Its node wants a header of its own. Use a hook's webhook action for it.",
            }
            raise ServiceError(f"{error}{fixes.get(error.status, '')}", error.reply) from None
        is_default = reply.data == {"message": "Workflow was started"}
        return f"The workflow was started. {_ONLY_STARTED}" if is_default else reply.text
