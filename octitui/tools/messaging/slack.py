"""Slack's Web API."""

import html
import re
from typing import Any

from octitui.config.sections.hooks import SlackSettings
from octitui.tools.messaging.addresses import Channel
from octitui.tools.messaging.bot import Bot
from octitui.tools.service_calls import Service, ServiceError

MAX_LENGTH = 12_000
PAGE = 200
_FIXES = {
    "not_in_channel": "Invite the bot to the channel, with /invite.",
    "channel_not_found": "Use the channel's id, and invite the bot if it is private.",
    "invalid_auth": "Check SLACK_BOT_TOKEN and SLACK_APP_TOKEN.",
    "missing_scope": "Add the scope to the Slack app, and install that again.",
}


class Slack(Bot):
    name, variable = "Slack", "SLACK_BOT_TOKEN"

    @property
    def settings(self) -> SlackSettings:
        return self.config.settings.slack

    async def call(self, method: str, token: str = "", **options: Any) -> dict[str, Any]:
        token = token or self.token
        answer = await Service(self.http, self.name, [token]).json(
            "POST",
            f"{self.settings.url.rstrip('/')}/{method}",
            headers={"Authorization": f"Bearer {token}"},
            **options,
        )
        answer = answer if isinstance(answer, dict) else {}
        if not answer.get("ok"):
            error = str(answer.get("error", "no reason given"))
            needed = f" ({answer['needed']})" if "needed" in answer else ""
            raise ServiceError(f"Slack answered {error}{needed}. {_FIXES.get(error, '')}".strip())
        return dict(answer)

    async def listed(
        self, method: str, key: str, limit: int, **form: str
    ) -> tuple[list[Any], bool]:
        """The items, and whether there are more."""
        items: list[Any] = []
        while True:
            page = await self.call(method, data={**form, "limit": min(limit, PAGE)}, is_read=True)
            items += page.get(key) or []
            form["cursor"] = (page.get("response_metadata") or {}).get("next_cursor") or ""
            if len(items) >= limit or not form["cursor"]:
                return items[:limit], bool(form["cursor"] or items[limit:])

    def messages(self, channel: Channel, text: str, is_markdown: bool) -> list[dict[str, Any]]:
        from semantic_text_splitter import MarkdownSplitter, TextSplitter

        common = {"channel": channel.id, "unfurl_links": False, "unfurl_media": False}
        common |= {"thread_ts": channel.thread} if channel.thread else {}
        # Slack reads <!channel> and <@U1> as calls to people, wherever the text came from.
        if is_markdown:
            pieces = MarkdownSplitter(MAX_LENGTH).chunks(re.sub("<(?=[!@#])", "&lt;", text))
            return [{**common, "markdown_text": piece} for piece in pieces]
        pieces = TextSplitter(MAX_LENGTH // 2).chunks(text)
        return [{**common, "text": html.escape(each, False), "mrkdwn": False} for each in pieces]

    async def post(self, message: dict[str, Any]) -> None:
        await self.call("chat.postMessage", json=message)
