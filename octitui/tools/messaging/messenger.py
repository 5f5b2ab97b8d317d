"""Sends a text to any channel, for hooks and as the messaging tools."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated
from weakref import WeakValueDictionary

from msgspec import Meta

from octitui.agent.parts import Parts
from octitui.agent.session import Session
from octitui.agent.tool import Tool, ToolContext, ToolError, Verdict
from octitui.agent.toolbox import Family
from octitui.display import well_formed
from octitui.errors import OctituiError
from octitui.journal.events import Level, Noticed
from octitui.tools.messaging.addresses import Channel, read_channel
from octitui.tools.messaging.bot import Before, Bot
from octitui.tools.messaging.slack import Slack
from octitui.tools.messaging.telegram import Telegram

Tell = Callable[[str, Level], None]
Limit = Annotated[int, Meta(ge=1, le=1000)]
_MORE = "There are more. Raise limit to see them."


class Messenger:
    def __init__(self, parts: Parts) -> None:
        self._config, self._journal = parts.config, parts.journal
        self.telegram = Telegram(parts.config, parts.models.http)
        self.slack = Slack(parts.config, parts.models.http)
        self.bots: dict[str, Bot] = {"telegram": self.telegram, "slack": self.slack}
        self.terminal: Tell | None = None  # where chat:current goes
        self.sessions: WeakValueDictionary[str, Session] = WeakValueDictionary()  # the open ones
        tools = (
            Tool(self.messaging__list_channels, "messaging", "read"),
            Tool(self.messaging__send, "messaging", "send", ruling=self._rule_on_send),
            Tool(self.messaging__history, "messaging", "read", exposes="private"),
        )
        parts.toolbox.add(Family("messaging", tools, self._missing))

    def _missing(self) -> str:
        is_ready = any(bot.is_configured for bot in self.bots.values())
        return "" if is_ready else "Run: octitui config set TELEGRAM_BOT_TOKEN (or SLACK_BOT_TOKEN)"

    async def send(
        self, channel: Channel, text: str, is_markdown: bool = True, before: Before = None
    ) -> None:
        """Raises an OctituiError that names the cause."""
        if not (text := self._config.secrets.mask(well_formed(text)).strip()):
            raise OctituiError("The message is empty, so nothing was sent.")
        if bot := self.bots.get(channel.type):
            await bot.send(channel, text, is_markdown, before)
        elif channel.id != "current":
            name = await self._journal.find(channel.id)
            if session := self.sessions.get(name):
                session.notice(text)
            else:
                self._journal.append(name, Noticed(text))
            await self._journal.commit()
        elif self.terminal:
            self.terminal(text, "info")
        else:
            raise OctituiError("Not connected: no terminal is open on this engine.")

    def _rule_on_send(self, ctx: ToolContext, channel: str, text: str) -> Verdict:
        """The user's own chats need no asking. A rule can allow one other channel."""
        to, access = _channel(channel), ctx.agent.session.access
        bot = self.bots.get(to.type)
        if not bot or to.id in bot.settings.users or (access and access.name == str(to)):
            return Verdict("allow")
        allowed = (access or ctx.config.settings.permissions).allow
        if any(rule.covers("messaging__send") and rule.matches(str(to)) for rule in allowed):
            return Verdict("allow")
        return Verdict("ask", rules=(f"messaging__send({to})",))

    async def messaging__send(self, ctx: ToolContext, channel: str, text: str) -> str:
        """Send Markdown text to a channel, written as telegram:<chat id> or slack:<channel id>."""
        await self.send(_channel(channel), text)
        return f"Sent to {channel}."

    async def messaging__list_channels(self, ctx: ToolContext, limit: Limit = 50) -> str:
        """List the channels that can be sent to."""
        lines = []
        for kind, bot in self.bots.items():
            state = f"can send; {bot.connection}" if bot.is_configured else "not configured"
            lines.append(f"{bot.name}: {state}")
            lines += [f"{kind}:{user} (the user's own chat)" for user in bot.settings.users]
        if self.slack.is_configured:
            try:
                found, more = await self.slack.listed(
                    "conversations.list", "channels", limit, exclude_archived="true"
                )
            except OctituiError as error:
                return "\n".join([*lines, str(error)])
            for each in found:
                note = "" if each.get("is_member", True) else " (the bot is not in it)"
                lines.append(f"slack:{each.get('id')} #{each.get('name')}{note}")
            lines += [_MORE] * more
        return "\n".join(lines)

    async def messaging__history(self, ctx: ToolContext, channel: str, limit: Limit = 30) -> str:
        """Read the latest messages of a Slack channel."""
        if (source := _channel(channel)).type != "slack":
            raise ToolError("Only Slack lets a bot read earlier messages.")
        ctx.exposures["outside"] = "Slack"
        found, more = await self.slack.listed(
            "conversations.history", "messages", limit, channel=source.id
        )
        lines = [
            f"{datetime.fromtimestamp(float(each.get('ts', 0))):%Y-%m-%d %H:%M} "
            f"{each.get('user') or each.get('bot_id')}: {each.get('text', '')}"
            for each in reversed(found)
        ]
        return "\n".join([_MORE] * more + lines) or "The channel has no messages."


def _channel(text: str) -> Channel:
    try:
        return read_channel(text)
    except ValueError as error:
        raise ToolError(str(error)) from error
