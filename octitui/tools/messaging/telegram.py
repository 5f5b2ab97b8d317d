"""Telegram's Bot API."""

import re
from typing import Any

from octitui.config.sections.hooks import TelegramSettings
from octitui.tools.messaging.addresses import Channel
from octitui.tools.messaging.bot import Bot
from octitui.tools.service_calls import Reply, Service, ServiceError, asked_wait

MAX_LENGTH = 4096  # in UTF-16 units
_FIXES = {
    400: "The bot answers /id with the right chat id.",
    401: "Check TELEGRAM_BOT_TOKEN.",
    403: "The user must write to the bot first, and not block it.",
    404: "Check TELEGRAM_BOT_TOKEN.",
    409: "Another program reads this bot's messages, or it has a webhook.",
}


def _rate_limit(reply: Reply) -> float | None:
    match reply.data:
        case {"parameters": {"retry_after": int(seconds) | float(seconds)}}:
            return seconds
    return asked_wait(reply)


class Telegram(Bot):
    name, variable = "Telegram", "TELEGRAM_BOT_TOKEN"

    @property
    def settings(self) -> TelegramSettings:
        return self.config.settings.telegram

    async def call(self, method: str, body: dict[str, Any], **options: Any) -> Any:
        service = Service(self.http, self.name, [self.token], _rate_limit)
        url = f"{self.settings.url.rstrip('/')}/bot{self.token}/{method}"
        try:
            answer = await service.json("POST", url, json=body, **options)
        except ServiceError as error:
            problem = f"{error} {_FIXES.get(error.status, '')}".strip()
            raise ServiceError(problem, error.reply) from None
        if not (isinstance(answer, dict) and answer.get("ok")):
            raise ServiceError(f"Telegram refused it: {str(answer)[:200]}")
        return answer.get("result")

    def messages(self, channel: Channel, text: str, is_markdown: bool) -> list[dict[str, Any]]:
        from telegramify_markdown import convert, split_entities

        plain, entities = convert(_escaped(text), latex_escape=False) if is_markdown else (text, [])
        # A preview would have Telegram fetch whatever address a model was talked into writing.
        common = {"chat_id": channel.id, "link_preview_options": {"is_disabled": True}}
        topic = {"message_thread_id": int(channel.thread)} if channel.thread else {}
        pieces = split_entities(plain, entities, MAX_LENGTH) or split_entities(text, [], MAX_LENGTH)
        return [
            {**common, **topic, "text": piece, "entities": [each.to_dict() for each in marks]}
            for piece, marks in pieces
        ]

    async def post(self, message: dict[str, Any]) -> None:
        await self.call("sendMessage", message)

    def pause_after(self, channel: Channel) -> float:
        """A group takes 20 messages a minute."""
        return super().pause_after(channel) * (3 if channel.id.startswith("-") else 1)


def _escaped(markdown: str) -> str:
    """Outside code, List<String> would be dropped as HTML, and 2*3*4 would lose its stars."""
    pieces = re.split(r"(```.*?(?:```|\Z)|`[^`\n]*`)", markdown, flags=re.S)
    pieces[::2] = [
        re.sub(r"(?<!\\)<(?!\w+://)|(?<=\d)\*(?=\d)", r"\\\g<0>", p) for p in pieces[::2]
    ]
    return "".join(pieces)
