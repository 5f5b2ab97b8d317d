"""A sentence encoder in ONNX form. It runs in a thread, since onnxruntime frees the GIL."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from octitui.config.secrets import Secrets
from octitui.errors import SetupError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

FILES = TOKENIZER, WEIGHTS = "tokenizer.json", "onnx/model_quantized.onnx"
MAX_TOKENS = 256
MAX_CHARACTERS = MAX_TOKENS * 20  # the tokenizer reads all of a text before it cuts


def cached_folder(repository: str, secrets: Secrets) -> Path | None:
    """Looks in the Hugging Face cache, whose own library is slow to import."""
    home = secrets.get("HF_HOME") or f"{secrets.get('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    hub = Path(secrets.get("HF_HUB_CACHE") or f"{home}/hub").expanduser()
    snapshots = hub / f"models--{repository.replace('/', '--')}" / "snapshots"
    folders = [*sorted(snapshots.glob("*")), *filter(Path.is_absolute, [Path(repository)])]
    return next((each for each in folders if all((each / name).exists() for name in FILES)), None)


class Encoder:
    def __init__(self, folder: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import; it reports by default
        # onnxruntime enters numpy by a side door, which fails if another thread is importing it.
        import numpy  # noqa: F401
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
            self._session = onnxruntime.InferenceSession(
                folder / WEIGHTS, options, ["CPUExecutionProvider"]
            )
        except Exception as error:  # neither library has an error class to catch
            problem = f"The embedding model in {folder} is damaged."
            raise SetupError(f"{problem} Delete that folder, then run: octitui onboard") from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)
        self._inputs = [each.name for each in self._session.get_inputs()]

    def encode(self, texts: Sequence[str]) -> "NDArray[np.float32]":
        """One text at a time: in a quantized batch, each vector depends on its neighbours."""
        import numpy as np

        rows = []
        for text in texts:
            tokens = self._tokenizer.encode(text[:MAX_CHARACTERS].encode(errors="replace").decode())
            given = {
                "input_ids": tokens.ids,
                "attention_mask": tokens.attention_mask,
                "token_type_ids": tokens.type_ids,
            }
            inputs = {name: np.array([given[name]], np.int64) for name in self._inputs}
            rows.append(self._session.run(None, inputs)[0][0].mean(axis=0))
        return unit(rows)


def unit(rows: object) -> "NDArray[np.float32]":
    import numpy as np

    vectors = np.asarray(rows, np.float32)
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    scaled: NDArray[np.float32] = vectors / np.maximum(lengths, 1e-9)
    return scaled
