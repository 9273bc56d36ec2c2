"""The three stages of a plugin: the interpreter is made, a project is loaded, and a call starts."""

import contextlib
import gc
import importlib
import importlib.util
import json
import os
import random
import sys
from typing import Any

from wit_world.imports import environment

from . import archive, loop

LIBRARY = f"{archive.ROOT}/python"
PACKAGES = f"{archive.ROOT}/packages"
PROJECT = f"{archive.ROOT}/project"
_ZONES = f"{archive.ROOT}/zoneinfo"

_NOBODY = 65534
# These need a screen.
_UNUSABLE = ("idlelib", "tkinter", "turtle.py", "turtledemo")
# Any other module is compiled anew by each call that first imports it.
_COMMON = """
    base64 calendar copy csv encodings.ascii encodings.cp1252 encodings.cp437 encodings.idna
    encodings.latin_1 encodings.utf_16 encodings.utf_8_sig fractions glob gzip hashlib hmac html
    importlib.resources logging mimetypes pathlib secrets sqlite3 statistics string tempfile
    textwrap unicodedata urllib.request xml.etree.ElementTree zipfile zoneinfo _strptime
"""


def prepare() -> None:
    """Runs under componentize-py, which has mounted the library, packages and time zones."""
    sys.dont_write_bytecode = True
    # Fuel bounds the work on a long integer, which is all that this limit is for.
    sys.set_int_max_str_digits(0)
    archive.add("/python", LIBRARY, lambda path: _is_usable(path) and not path.endswith(_UNUSABLE))
    archive.add("/1", PACKAGES, _is_usable)
    archive.add("/2", _ZONES, _is_usable)
    archive.install()
    sys.path[:] = [LIBRARY, PACKAGES, "/world", "/bundled"]
    for module in sys.modules.values():
        folders = getattr(module, "__path__", [])
        if isinstance(folders, list) and folders and folders[0].startswith("/python/"):
            folders[0] = LIBRARY + folders[0].removeprefix("/python")

    # WASI has no users, and packages that take it for a Unix import these.
    for name in ("getuid", "geteuid", "getgid", "getegid"):
        setattr(os, name, lambda: _NOBODY)
    loop.install()
    sys.modules["ssl"] = importlib.import_module(".ssl", __package__)
    importlib.import_module(".http_client", __package__).install()
    importlib.import_module(".httpx_transport", __package__).install()
    for name in _COMMON.split():
        importlib.import_module(name)
    if not importlib.util.find_spec("tzdata"):
        sys.modules["zoneinfo"].reset_tzpath([_ZONES])
    for name in _dependencies():
        # The author sees the fault on importing it.
        with contextlib.suppress(Exception, SystemExit):
            importlib.import_module(name)
    _settle()


def _is_usable(path: str) -> bool:
    return not path.endswith(("__pycache__", ".so", ".pyi"))


def _dependencies() -> list[str]:
    """The top modules of the packages that the project lists."""
    names = set()
    for folder in os.listdir(PACKAGES):
        if os.path.exists(f"{PACKAGES}/{folder}/REQUESTED"):
            with open(f"{PACKAGES}/{folder}/RECORD", encoding="utf-8") as record:
                paths = [line.partition(",")[0] for line in record]
            names |= {path.removesuffix(".py").removesuffix("/__init__") for path in paths}
    return sorted(name for name in names if name.isidentifier() and name not in ("test", "tests"))


def load_project() -> dict[str, Any]:
    """Imports plugin.py, and keeps the project's other modules for imports inside a tool.

    Returns what `toolcell` says of the project.
    """
    archive.mounted = PROJECT
    with open(f"{PROJECT}/.toolcell/about.json", encoding="utf-8") as file:
        about: dict[str, Any] = json.load(file)
    sys.path[:] = [LIBRARY, PROJECT, PACKAGES]
    own = {name.removesuffix(".py") for name in os.listdir(PROJECT) if name.endswith(".py")}
    # The project's modules come before a package's of the same name.
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in own and PACKAGES in repr(module):
            del sys.modules[name]
    start_call()
    archive.add(PROJECT, PROJECT, _is_own_module)
    importlib.import_module("plugin")
    archive.mounted = None
    importlib.invalidate_caches()
    _settle()
    return about


def _is_own_module(path: str) -> bool:
    name = os.path.basename(path)
    if os.path.isdir(path):
        is_made = any(os.path.exists(f"{path}/{mark}") for mark in ("pyvenv.cfg", "CACHEDIR.TAG"))
        return name.isidentifier() and not is_made and name not in ("tests", "node_modules")
    return name.endswith(".py") and not name.startswith("test_") and name != "conftest.py"


def _settle() -> None:
    # A collection during a call would otherwise write to every page of the snapshot.
    gc.freeze()


def start_call() -> None:
    """Replaces what the snapshot holds of an earlier run."""
    os.environ.update(environment.get_environment())
    random.seed()
