"""A headless Chromium for tests. One is fetched if need be, into a cache: that needs no root and installs nothing."""

import fcntl
import os
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from extender.local.programs import cache_folder

NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
DEBIAN_PACKAGES = ("chromium-headless-shell", "fonts-dejavu-core")
FONTS = """<fontconfig>
<dir>{0}/usr/share/fonts</dir> <dir>/usr/share/fonts</dir> <cachedir>{0}/fonts</cachedir>
</fontconfig>"""


@contextmanager
def chromium():
    """The one on PATH, else Debian's on Debian, else Playwright's own."""
    launch = {"executable_path": next(filter(None, map(shutil.which, NAMES)), None)}
    if not launch["executable_path"] and _is_debian():
        launch = _from_debian(cache_folder() / "chromium")
    elif not launch["executable_path"]:
        subprocess.run(
            [sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"], check=True
        )
    with sync_playwright() as playwright, closing(playwright.chromium.launch(**launch)) as browser:
        yield browser


def _is_debian():
    release = Path("/etc/os-release")
    return release.exists() and "ID=debian" in release.read_text().splitlines()


def _from_debian(root):
    root.mkdir(parents=True, exist_ok=True)
    with (root / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (root / "fonts.conf").exists():
            _unpack(root)
            (root / "fonts.conf").write_text(FONTS.format(root))
    libraries = [
        *root.glob("lib/*-linux-*"),
        *root.glob("usr/lib/*-linux-*"),
        *root.glob("usr/lib/*/pulseaudio"),
    ]
    found = {"LD_LIBRARY_PATH": ":".join(map(str, libraries)), "FONTCONFIG_FILE": str(root / "fonts.conf")}
    return {"executable_path": root / "usr/lib/chromium/chromium-headless-shell", "env": os.environ | found}


def _unpack(root):
    """The packages, and those of their dependencies that the machine lacks."""
    work = root / "apt"
    for folder in ("lists", "archives"):
        (work / folder / "partial").mkdir(parents=True, exist_ok=True)
    settings = (f"Dir::State::lists={work}/lists", f"Dir::Cache={work}", "Debug::NoLocking=1")
    apt = ["apt-get", "-qq", *(f"-o{setting}" for setting in settings)]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run(
        [*apt, "install", "--download-only", "--no-install-recommends", *DEBIAN_PACKAGES], check=True
    )
    for package in (work / "archives").glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
    shutil.rmtree(work)
