"""Receives Slack's messages in Socket Mode, which needs no public address."""

import html
import re
from typing import Any

from octitui.channels.chats import Chats
from octitui.errors import OctituiError
from octitui.models.http import proxy_for
from octitui.tools.messaging.addresses import Channel

PING_SECONDS = 30


async def receive_slack(chats: Chats) -> None:
    """Returns when Slack asks for a new connection, as it does every few hours."""
    slack = chats.messenger.slack
    me = str((await slack.call("auth.test", is_read=True)).get("user_id"))
    app_token = slack.config.secrets.get("SLACK_APP_TOKEN")
    url = str((await slack.call("apps.connections.open", app_token, is_read=True)).get("url"))
    http = await slack.http.session()
    import aiohttp

    try:
        proxy = proxy_for(url.replace("ws", "http", 1))
        async with http.ws_connect(url, heartbeat=PING_SECONDS, proxy=proxy) as socket:
            async for message in socket:
                frame = message.json() if message.type == aiohttp.WSMsgType.TEXT else {}
                if "envelope_id" in frame:
                    await socket.send_json({"envelope_id": frame["envelope_id"]})
                if frame.get("type") == "hello":
                    chats.connected()
                elif frame.get("type") == "events_api":
                    await _take(chats, frame.get("payload") or {}, me)
                elif frame.get("type") == "disconnect":
                    return
    except (aiohttp.ClientError, OSError, ValueError) as error:
        # Its text would quote the address, which holds a ticket.
        raise OctituiError(f"The connection to Slack failed ({type(error).__name__}).") from None
    raise OctituiError("Slack closed the connection.")


async def _take(chats: Chats, payload: dict[str, Any], me: str) -> None:
    event = payload.get("event") or {}
    # Slack repeats an event that it thinks lost, and one message may come as two kinds of event.
    names = [f"slack {event.get('channel')} {event.get('ts')}"]
    names += [f"slack {payload['event_id']}"] if "event_id" in payload else []
    if (found := addressed(event, me)) and not any([await chats.store.has_seen(n) for n in names]):
        for name in names:
            chats.store.see(name)
        await chats.receive(*found)


def addressed(event: dict[str, Any], me: str) -> tuple[Channel, str, str] | None:
    """The channel, the user and the text, if the message is for the bot."""
    channel, user = str(event.get("channel", "")), event.get("user")
    is_direct = event.get("channel_type") == "im" or channel.startswith("D")
    is_said = event.get("subtype") in (None, "file_share", "thread_broadcast")
    is_meant = event.get("type") == "app_mention" or (event.get("type") == "message" and is_direct)
    if not (user and is_said and is_meant) or event.get("bot_id") or user == me:
        return None
    thread = event.get("thread_ts") or ("" if is_direct else event.get("ts", ""))
    text = re.sub(rf"<@{re.escape(me)}(\|[^>]*)?>", "", event.get("text") or "")
    return Channel("slack", channel, str(thread)), str(user), html.unescape(text).strip()
