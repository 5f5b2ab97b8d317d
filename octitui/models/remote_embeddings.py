"""Embeddings from a provider: directly if it speaks OpenAI's dialect, or else through litellm."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from typing import TYPE_CHECKING

from octitui.config.store import Config
from octitui.errors import OctituiError
from octitui.models import direct
from octitui.models.client import Models
from octitui.models.embedded.encoder import unit
from octitui.models.failures import CUT, CallFailedError, explain
from octitui.models.model import Model
from octitui.models.providers import OLLAMA, provider_named
from octitui.processes.worker import WorkerError

if TYPE_CHECKING:
    from octitui.models.embeddings import Vectors

MAX_CHARACTERS = 8000  # providers refuse a text that is longer than their model reads
RETRY_WAITS = (1.0, 4.0)


async def embed_remotely(
    models: Models, config: Config, name: str, texts: Sequence[str]
) -> "Vectors":
    prefix, _, bare = name.partition("/") if "/" in name else ("openai", "", name)
    prefix = OLLAMA if prefix == "ollama" else prefix
    models.check(f"{prefix}/{bare}")
    provider, url = provider_named(prefix), models.address(prefix)
    is_direct = provider.speaks_openai or prefix == OLLAMA
    url += "/v1" if prefix == OLLAMA else ""
    options = {"model": bare if is_direct else name}
    model = Model(name, provider, is_direct, url, options, models.key(prefix))
    inputs = [text[:MAX_CHARACTERS].encode(errors="replace").decode() or " " for text in texts]
    waits = list(RETRY_WAITS)
    while True:
        try:
            rows = await _request(models, model, inputs)
            return await asyncio.to_thread(unit, rows)
        except CallFailedError as failure:
            error = explain(failure, model, config.secrets)
            if failure.status < 429 or error.retry_in is None or not waits:
                fix = "Check the model of the embedding lane, its key and its address."
                raise OctituiError(f"Cannot embed with {name}. {error.problem} {fix}") from failure
            await asyncio.sleep(max(waits.pop(0), error.retry_in))


async def _request(models: Models, model: Model, inputs: list[str]) -> list[list[float]]:
    body = model.options | {"input": inputs}
    if model.direct:
        rows = await direct.embed(models.http, model, body)
    else:
        try:
            async with aclosing(models.litellm.call("embed", body=body)) as answers:
                answer = await anext(answers)
        except WorkerError as error:
            raise CallFailedError(CUT, f"litellm failed ({error})") from error
        if isinstance(answer, dict):
            raise CallFailedError(**answer)
        rows = answer
    if len(rows) != len(inputs) or len({len(row) for row in rows}) != 1 or not rows[0]:
        raise CallFailedError(CUT, "it does not hold one vector for each text")
    return rows
