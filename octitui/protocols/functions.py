"""Calls the Python function that stands behind a declared tool. As a program, it is a worker."""

import asyncio
import inspect
import os
import sys
import traceback
from collections.abc import AsyncGenerator, Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, get_type_hints

import msgspec

from octitui.config.yaml_reader import loose

Function = Callable[..., Any]


async def call_function(function: Function, arguments: dict[str, Any]) -> Any:
    """Arguments become the types that its signature names, and the result plain JSON values."""
    parameters = inspect.signature(function).parameters
    names = {loose(name): name for name in parameters}
    hints = get_type_hints(function) if inspect.isroutine(function) else {}
    given = {names.get(loose(key), key): value for key, value in arguments.items()}
    typed = {
        name: msgspec.convert(value, hints.get(name, Any), strict=False, dec_hook=_from_json)
        for name, value in given.items()
    }
    if inspect.iscoroutinefunction(function):
        result = await function(**typed)
    else:
        result = await asyncio.to_thread(function, **typed)
    result = await result if inspect.isawaitable(result) else result
    return msgspec.json.decode(msgspec.json.encode(result, enc_hook=_to_json))


def _from_json(kind: Any, value: Any) -> Any:
    return getattr(kind, "model_validate", kind)(value)


def _to_json(value: Any) -> Any:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)


@cache
def _module(path: str, code: str) -> ModuleType:
    """From the text that was checked, whatever the file holds by now."""
    sys.dont_write_bytecode = True  # new files in a project's folder would need trust
    sys.path.insert(0, str(Path(path).parent))
    module = sys.modules["tools"] = ModuleType("tools")
    module.__file__ = path
    exec(compile(code, path, "exec"), vars(module))
    return module


async def call(
    path: str, code: str, name: str, arguments: dict[str, Any], folder: str
) -> AsyncGenerator[dict[str, Any], None]:
    try:
        os.chdir(folder)
        yield {"result": await call_function(getattr(_module(path, code), name), arguments)}
    except (Exception, SystemExit) as error:
        own = [
            frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path
        ]
        place = f" (tools.py:{own[-1].lineno})" if own else ""
        yield {"error": f"{type(error).__name__}: {error}{place}"}


if __name__ == "__main__":
    from octitui.processes.serve import serve

    serve(call)
