"""The image that sandbox tests run on."""

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from filelock import FileLock

from octitui.config.sections.sandbox import SandboxSettings

OWN = "octitui-tests:1"
CERTIFICATES = "etc/ssl/certs/ca-certificates.crt"


def docker(*arguments):
    return subprocess.run(["docker", *arguments], capture_output=True, text=True)


@cache
def usable_image():
    """The default one. Where it cannot be pulled, one that is built from Debian's packages."""
    default = SandboxSettings().image
    with FileLock(Path(tempfile.gettempdir(), "octitui-test-image.lock")):
        for name in (default, OWN):
            if not docker("image", "inspect", name).returncode:
                return name
        if not docker("pull", default).returncode:
            return default
        with tempfile.TemporaryDirectory() as root:
            packages = "--include=python3,python3-pip"
            subprocess.run(
                ["debootstrap", "--variant=minbase", packages, "bookworm", root],
                check=True,
                stdout=subprocess.DEVNULL,
            )
            # A package mirror may have its own certificate authority.
            shutil.copy(f"/{CERTIFICATES}", f"{root}/{CERTIFICATES}")
            Path(root, "etc/pip.conf").write_text(f"[global]\ncert = /{CERTIFICATES}\n")
            pack = f'tar -C "$0" --exclude=./var/cache/apt -c . | docker import - {OWN}'
            subprocess.run(["sh", "-c", pack, root], check=True, stdout=subprocess.DEVNULL)
        return OWN
