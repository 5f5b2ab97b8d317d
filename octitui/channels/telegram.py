"""Receives Telegram's messages by long polling, which needs no public address."""

import asyncio
import re
import time
from typing import Any

from octitui.channels.chats import Chats
from octitui.tools.messaging.addresses import Channel

POLL_SECONDS, SHORTEST_POLL = 30, 0.2


async def receive_telegram(chats: Chats) -> None:
    telegram = chats.messenger.telegram
    me = await telegram.call("getMe", {}, is_read=True) or {}
    mark = f"telegram offset {me.get('id')}"
    offset = int(await chats.store.mark(mark) or 0)
    telegram.connection = "connected"
    while True:
        began = time.monotonic()
        wanted = {"offset": offset, "timeout": POLL_SECONDS, "allowed_updates": ["message"]}
        updates = await telegram.call("getUpdates", wanted, is_read=True, timeout=POLL_SECONDS + 15)
        chats.connected()
        for update in updates or ():
            # Stored first: after a crash, an unanswered message is better than work done twice.
            await chats.store.set_mark(mark, str(offset := update["update_id"] + 1))
            if found := addressed(update.get("message") or {}, me):
                await chats.receive(*found)
        await asyncio.sleep(0 if updates else began + SHORTEST_POLL - time.monotonic())


def addressed(message: dict[str, Any], me: dict[str, Any]) -> tuple[Channel, str, str] | None:
    """The channel, the user and the text, if the message is for the bot."""
    sender, chat = message.get("from") or {}, str((message.get("chat") or {}).get("id", ""))
    mention = rf"(?i)@{re.escape(str(me.get('username')))}\b"
    text, mentions = re.subn(mention, "", message.get("text") or message.get("caption") or "")
    replied_to = ((message.get("reply_to_message") or {}).get("from") or {}).get("id")
    is_meant = mentions or text.strip() == "/id" or (replied_to and replied_to == me.get("id"))
    if not chat or sender.get("is_bot") or (chat.startswith("-") and not is_meant):
        return None
    topic = message.get("message_thread_id", "") if message.get("is_topic_message") else ""
    return Channel("telegram", chat, str(topic)), str(sender.get("id")), text.strip()
