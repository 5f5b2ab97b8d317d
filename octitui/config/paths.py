"""Where things live: in the package, in home and in the project."""

import os
from pathlib import Path

from msgspec import Struct

from octitui.errors import SetupError

_PACKAGE = Path(__file__).parent.parent
_HOME_FOLDERS = (
    "skills",
    "protocols",
    "hooks",
    "roles",
    "personas",
    "pipelines",
    "themes",
    "outputs",
    "locks",
)


def bundled(kind: str) -> Path:
    """A wheel holds all content in the package. A checkout has some at its top level."""
    packaged = _PACKAGE / "bundled" / kind
    return packaged if packaged.is_dir() else _PACKAGE.parent / kind


class Paths(Struct, frozen=True):
    home: Path
    workspace: Path

    @classmethod
    def find(cls, home: str | Path | None = None, workspace: str | Path | None = None) -> "Paths":
        home = home or os.environ.get("OCTITUI_HOME") or "~/.octitui"
        paths = cls(Path(home).expanduser().resolve(), Path(workspace or ".").resolve())
        try:
            paths.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            if paths.home.stat().st_mode & 0o077 and not paths.database.exists():
                paths.home.chmod(0o700)
            for name in _HOME_FOLDERS:
                (paths.home / name).mkdir(exist_ok=True)
        except OSError as error:
            raise SetupError(
                f"Cannot set up {paths.home}: {error.strerror}. "
                "Fix that, or set OCTITUI_HOME to a folder that you can write to."
            ) from error
        return paths

    @property
    def project(self) -> Path | None:
        """The project's own files. In the folder that holds home, there are none."""
        folder = self.workspace / ".octitui"
        return None if folder == self.home else folder

    @property
    def config(self) -> Path:
        return self.home / "config.yaml"

    @property
    def env(self) -> Path:
        return self.home / ".env"

    @property
    def database(self) -> Path:
        return self.home / "journal.db"

    @property
    def outputs(self) -> Path:
        return self.home / "outputs"

    def lock(self, name: str) -> Path:
        return self.home / "locks" / f"{name}.lock"
