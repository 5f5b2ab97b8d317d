"""Writes small protocols, and runs them."""

import json
from pathlib import Path

import yaml

from tests.helpers import Chat

TEXT = {"type": "string"}
ASK = {"block": "add-message", "role": "user", "prompt": "ask", "input": ["USER_MESSAGE"]}
ANSWER = {"block": "next-message"}
ORDERS = {
    "find-order": {"description": "Fetch an order", "parameters": {"orderNo": {"type": "integer"}}}
}


def write_files(folder, files):
    for name, text in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return Path(folder).resolve()


def write_protocol(folder="shop", agent=None, blocks=None, files=None, **sections):
    document = {
        "triggers": {"user-message": {"input": {"USER_MESSAGE": TEXT}}}
        | sections.pop("triggers", {}),
        "agent": {"model": "openai/scripted", "system": "system"} | (agent or {}),
        "handlers": {"user-message": blocks or {"Ask": ASK, "Answer": ANSWER}}
        | sections.pop("handlers", {}),
    }
    text = yaml.safe_dump(json.loads(json.dumps(document | sections)), sort_keys=False)
    prompts = {"prompts/system.md": "You sell tea.\n", "prompts/ask.md": "{{USER_MESSAGE}}\n"}
    return write_files(folder, {"protocol.yaml": text} | prompts | (files or {}))


def write_worker(folder, **document):
    settings = {"slug": Path(folder).name, "name": "Worker", "format": "worker"}
    files = {
        "settings.json": json.dumps(settings),
        "prompts/system.md": "You shorten text.",
        "prompts/ask.md": "Shorten: {{TEXT}}",
    }
    steps = {
        "Start": {
            "block": "start-thread",
            "thread": "own",
            "model": "openai/scripted",
            "system": "system",
            "tools": list(document.get("tools", ())),
            "maxSteps": 3,
        },
        "Ask": {
            "block": "add-message",
            "thread": "own",
            "role": "user",
            "prompt": "ask",
            "input": ["TEXT"],
        },
        "Shorten": {"block": "next-message", "thread": "own", "output": "SHORT"},
    }
    whole = {
        "input": {"TEXT": TEXT},
        "variables": {"SHORT": TEXT},
        "steps": steps,
        "output": "SHORT",
    }
    text = yaml.safe_dump(json.loads(json.dumps(whole | document)), sort_keys=False)
    return write_files(folder, files | {"protocol.yaml": text})


async def bound(chat, folder, input=None, tools=None):
    return Chat(chat.engine, await chat.engine.open_protocol(folder, input, tools), chat.model)


async def fire(chat, name, **input):
    chat.engine.trigger(chat.session, name, input)
    chat.events += [event async for event in chat.engine.follow(chat.session)]
    return chat.state.turns[-1]


def sent(request):
    return [(each["role"], each.get("content")) for each in request["body"]["messages"]]
