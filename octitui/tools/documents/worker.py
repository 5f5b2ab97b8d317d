"""The child process that parses documents."""

import base64
from collections.abc import AsyncGenerator
from functools import lru_cache
from pathlib import Path

from octitui.config.secrets import Secrets
from octitui.display import well_formed
from octitui.processes.serve import serve
from octitui.tools.documents.formats import UnreadableError, as_text
from octitui.tools.documents.passage import Passage
from octitui.tools.documents.splitting import passages


@lru_cache(1)
def _secrets(path: Path, version: int) -> Secrets:
    return Secrets(path)


def _split(path: Path, kind: str, env: Path, written: dict[str, str]) -> list[Passage]:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UnreadableError(f"It cannot be read: {error.strerror}.") from error
    # Masked whole, since a cut could fall inside a key.
    secrets = _secrets(env, env.stat().st_mtime_ns if env.exists() else 0)
    secrets.hide(written)
    return passages(secrets.mask(well_formed(as_text(data, kind))), kind)


async def split(
    path: str, kind: str, env: str, written: dict[str, str]
) -> AsyncGenerator[list[Passage], None]:
    yield _split(Path(path), kind, Path(env), written)


async def convert(data: str, kind: str, url: str, charset: str | None) -> AsyncGenerator[str, None]:
    yield well_formed(as_text(base64.b64decode(data), kind, url, charset))


if __name__ == "__main__":
    serve(split, convert)
