"""Turns a model's name into something to call, and calls it by the right route."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from urllib.parse import urlsplit

import msgspec

from octitui.config.settings import ModelSettings
from octitui.config.store import Config
from octitui.errors import SetupError
from octitui.journal.events import Reply
from octitui.models import direct, ollama, price_list
from octitui.models.assembly import Assembler, Chunk, Json
from octitui.models.embedded.server import EmbeddedServers, Progress, ignore_progress
from octitui.models.failures import CUT, CallFailedError, explain
from octitui.models.http import Http
from octitui.models.model import Model
from octitui.models.providers import EMBEDDED, OLLAMA, OTHER_KEYS, provider_named
from octitui.processes.worker import Worker, WorkerError

SMALL_PARAMETERS, SMALL_CONTEXT = 7_000_000_000, 8192
_FREE = {"input_cost_per_token": 0.0}
_CLAUDE_HOSTS = ("bedrock", "vertex_ai", "openrouter", "litellm_proxy")


class Models:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.http = Http()
        self.embedded = EmbeddedServers(lambda: config.secrets.environment)
        self.litellm = Worker("octitui.models.litellm_worker", lambda: config.secrets.environment)
        self._litellm_variables: dict[str, str] | None = None
        self.added: dict[str, Model] = {}  # served by the program itself
        self._ready: dict[str, tuple[object, Model]] = {}
        self._preparing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def address(self, prefix: str) -> str:
        provider = provider_named(prefix)
        return (self._config.secrets.get(*provider.bases) or provider.url).rstrip("/")

    def key(self, prefix: str) -> str:
        return self._config.secrets.get(provider_named(prefix).key, *OTHER_KEYS.get(prefix, ()))

    def context_of(self, name: str) -> int | None:
        return self._ready[name][1].context if name in self._ready else None

    def check(self, name: str) -> None:
        """Refuse a model that cannot work as things are set up, without any request."""
        prefix, secrets = name.partition("/")[0], self._config.secrets
        provider, address, key = provider_named(prefix), self.address(prefix), self.key(prefix)
        if provider.needs_key and not key and address == provider.url:
            raise SetupError(f"{name} needs a key. {secrets.how_to_change(provider.key)}")
        if not (key.isascii() and key.isprintable()):
            problem = f"{provider.key} has characters that no key has."
            raise SetupError(f"{problem} {secrets.how_to_change(provider.key)}")
        if (address or provider.speaks_openai) and prefix != EMBEDDED and not _is_url(address):
            variable = next(filter(secrets.get, provider.bases), provider.bases[-1])
            problem = f"{name} needs an address such as http://localhost:8000/v1 in {variable}."
            raise SetupError(f"{problem} {secrets.how_to_change(variable)}")

    async def start_early(self, name: str) -> None:
        """litellm takes seconds to import, in which other things can get ready."""
        prefix, _, bare = name.partition("/")
        if bare and name not in self.added and not provider_named(prefix).speaks_openai:
            with suppress(SetupError):  # the call reports that
                self.check(name)
                await self._start_litellm()

    async def prepare(self, name: str, progress: Progress = ignore_progress) -> Model:
        """The model, with whatever it needs loaded and started."""
        if name in self.added:
            return self.added[name]
        async with self._preparing[name]:
            own = self._config.settings.models.get(name, ModelSettings())
            basis = own, self._config.secrets.saved, self.embedded.pid(name.partition("/")[2])
            if name not in self._ready or self._ready[name][0] != basis:
                model = await self._describe(name, own, progress)
                basis = *basis[:2], self.embedded.pid(name.partition("/")[2])
                self._ready[name] = basis, model
            return self._ready[name][1]

    async def _describe(self, name: str, own: ModelSettings, progress: Progress) -> Model:
        listed = await asyncio.to_thread(price_list.listing, name)
        prefix, _, bare = name.partition("/")
        if not bare:
            prefix, bare = listed.get("litellm_provider", ""), name
        prefix = OLLAMA if prefix == "ollama" else prefix  # the other route only imitates tools
        self.check(f"{prefix}/{bare}")
        provider, url = provider_named(prefix), self.address(prefix)
        is_claude = prefix == "anthropic" or ("claude" in bare and prefix in _CLAUDE_HOSTS)
        # OpenAI serves tools to its reasoning models only through another API.
        on_openai = (urlsplit(url).hostname or "").endswith("api.openai.com")
        reasons = on_openai and (not listed or listed.get("supports_reasoning"))
        translated = is_claude or reasons or listed.get("mode") == "responses" or own.reasoning
        is_direct = prefix == EMBEDDED or (provider.speaks_openai and not translated)
        options: Json = {
            "model": bare if is_direct or not prefix else f"{prefix}/{bare}",
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if own.reasoning:
            options["reasoning_effort"] = own.reasoning
        if prefix == "openrouter" and is_direct:
            options["usage"] = {"include": True}
        model = Model(name, provider, is_direct, url, options, self.key(prefix), listed)
        model.context = own.context or listed.get("max_input_tokens")
        model.cache_marks = is_claude
        model.calls_tools = listed.get("supports_function_calling") is not False
        model.wants_thinking_back = prefix in ("deepseek", "moonshot")
        if prefix in (OLLAMA, EMBEDDED):
            await self._describe_local(model, bare, own, progress)
        model.small |= (model.context or SMALL_CONTEXT + 1) <= SMALL_CONTEXT and prefix != "openai"
        if own.small is not None:
            model.small = own.small
        if own.parallel:
            model.limit_to(own.parallel)
        await (self.http.session() if is_direct else self._start_litellm())
        return model

    async def _describe_local(
        self, model: Model, bare: str, own: ModelSettings, progress: Progress
    ) -> None:
        parameters: int | None
        if model.direct:
            server = await self.embedded.start(bare, own.context, progress)
            model.url, model.key, model.context = server.url, server.key, server.context
            model.options |= server.options
            parameters = server.parameters
        else:
            window, parameters, model.calls_tools = await ollama.describe(
                self.http, model.url, bare
            )
            # Without this, Ollama cuts a long prompt and says nothing.
            model.context = model.options["num_ctx"] = own.context or window
        model.prices = _FREE
        model.small = (parameters or 0) < SMALL_PARAMETERS
        model.limit_to(1)

    async def _start_litellm(self) -> None:
        """litellm reads keys from its environment, so a change to .env needs a new worker."""
        variables, self._litellm_variables = self._litellm_variables, self._config.secrets.saved
        if variables not in (None, self._litellm_variables):
            await self.litellm.close()
        await self.litellm.start()

    async def complete(
        self, model: Model, body: Json, on_stream: Callable[[str, str], None]
    ) -> Reply:
        """One try at one reply. `on_stream` gets new text and new thinking."""
        assembler, request = Assembler(), msgspec.json.encode(body)
        route = direct.stream(self.http, model, request) if model.direct else self._relay(request)
        try:
            async with model.slots, aclosing(route) as batches:
                async for chunks in batches:
                    if any(new := assembler.add(chunks)):
                        on_stream(*new)
            reply = assembler.reply(len(request))
        except CallFailedError as failure:
            raise explain(failure, model, self._config.secrets) from failure
        usage, extra = reply.usage, reply.extra
        # litellm reports 0 for some models that it has no price for.
        if not usage.cost:
            usage = msgspec.structs.replace(usage, cost=price_list.cost(model.prices, usage))
        if model.wants_thinking_back and reply.thinking:
            extra = extra | {"reasoning_content": reply.thinking}
        return msgspec.structs.replace(reply, usage=usage, extra=extra)

    async def _relay(self, request: bytes) -> AsyncGenerator[list[Chunk], None]:
        try:
            async with aclosing(self.litellm.call("complete", body=msgspec.Raw(request))) as items:
                async for item in items:
                    if isinstance(item, dict):
                        raise CallFailedError(**item)
                    yield msgspec.convert(item, list[Chunk], strict=False)
        except (WorkerError, msgspec.ValidationError) as error:
            raise CallFailedError(CUT, f"litellm failed ({error})") from error

    async def examine(self, name: str, call: bool) -> str:
        """How far the model is known to work. Without `call`, nothing leaves this machine."""
        prefix, _, bare = name.partition("/")
        self.check(name)
        if call:
            model = await self.prepare(name)
            body = model.options | {"messages": [{"role": "user", "content": "Say OK."}]}
            await self.complete(model, body, lambda *_: None)
            return "it answers"
        if prefix in (OLLAMA, "ollama"):
            installed = await ollama.installed(self.http, address := self.address(OLLAMA))
            if installed is None:
                raise SetupError(f"Ollama is not running at {address}. Run: ollama serve")
            if bare.removesuffix(":latest") not in installed:
                raise SetupError(f"Ollama does not have it. Run: ollama pull {bare}")
            return "Ollama is running and has it"
        return "set up, but not called. To test it, run: octitui doctor --call"

    async def close(self) -> None:
        await asyncio.gather(self.http.close(), self.litellm.close(), self.embedded.close())


def _is_url(address: str) -> bool:
    try:
        parts = urlsplit(address)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
