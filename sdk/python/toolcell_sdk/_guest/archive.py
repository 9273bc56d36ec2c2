"""Files that a plugin carries in its memory: the standard library, packages and their data.

They are read through the usual functions, so that imports, `importlib.resources` and a package's
own `open(__file__…)` all work unchanged.
"""

import contextlib
import errno
import io
import os
import posixpath
import stat
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any, Self

ROOT = "/.toolcell"

# Compressed, and beside their sizes.
_files: dict[str, tuple[bytes, int]] = {}
_folders: dict[str, set[str]] = {}
# A folder under `ROOT` that is really there for now.
mounted: str | None = None


def add(source: str, destination: str, is_wanted: Callable[[str], bool]) -> None:
    """Copies a real folder in. `is_wanted` gets the path of each file and folder below it."""
    _folders.setdefault(destination, set())
    for folder, inner, names in os.walk(source):
        inner[:] = [name for name in inner if is_wanted(f"{folder}/{name}")]
        for path in filter(is_wanted, (f"{folder}/{name}" for name in names)):
            # As for a link that leads out of the folder.
            with contextlib.suppress(OSError), open(path, "rb") as file:
                _add_file(destination + path.removeprefix(source), file.read())


def _add_file(path: str, content: bytes) -> None:
    _files[path] = zlib.compress(content), len(content)
    while path != ROOT:
        path, name = posixpath.split(path)
        _folders.setdefault(path, set()).add(name)


def _ours(path: Any) -> str | None:
    """The path in its plain form, if it is one of the archive's."""
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str) or not text.startswith(ROOT):
        return None
    text = posixpath.normpath(text)
    is_mounted = mounted is not None and f"{text}/".startswith(f"{mounted}/")
    return text if f"{text}/".startswith(f"{ROOT}/") and not is_mounted else None


def _error(code: int, path: str) -> OSError:
    return OSError(code, os.strerror(code), path)


def _open(
    path: str,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    *_others: Any,
    **_options: Any,
) -> Any:
    if set(mode) - set("rbt"):
        raise _error(errno.EROFS, path)
    if path not in _files:
        raise _error(errno.EISDIR if path in _folders else errno.ENOENT, path)
    file = _File(zlib.decompress(_files[path][0]))
    file.name = path
    return file if "b" in mode else io.TextIOWrapper(file, encoding, errors, newline)


class _File(io.BytesIO):
    name: str


def _stat(path: str, **_options: Any) -> os.stat_result:
    if path in _files:
        mode, size = stat.S_IFREG | 0o444, _files[path][1]
    elif path in _folders:
        mode, size = stat.S_IFDIR | 0o555, 0
    else:
        raise _error(errno.ENOENT, path)
    return os.stat_result((mode, hash(path), 0, 1, 0, 0, size, 0, 0, 0))


def _listdir(path: str) -> list[str]:
    if path not in _folders:
        raise _error(errno.ENOTDIR if path in _files else errno.ENOENT, path)
    return sorted(_folders[path])


class _Entry:
    """As `os.DirEntry`."""

    def __init__(self, folder: str, name: str) -> None:
        self.name, self.path = name, f"{folder}/{name}"

    def __fspath__(self) -> str:
        return self.path

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self.path in _folders

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return self.path in _files

    def is_symlink(self) -> bool:
        return False

    is_junction = is_symlink

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return _stat(self.path)


class _Entries:
    """As what `os.scandir` returns."""

    def __init__(self, path: str) -> None:
        self._rest = iter([_Entry(path, name) for name in _listdir(path)])

    def __iter__(self) -> Iterator[_Entry]:
        return self

    def __next__(self) -> _Entry:
        return next(self._rest)

    def __enter__(self) -> Self:
        return self

    def close(self, *_error: object) -> None:
        pass

    __exit__ = close


class _Either:
    """Sends a call to the archive or to the system, by its path. Like the built-in function that it
    replaces, and unlike a plain one, it does not become a method inside a class."""

    def __init__(self, real: Callable[..., Any], archived: Callable[..., Any]) -> None:
        self.__wrapped__, self.__name__, self._archived = real, real.__name__, archived

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if arguments and (path := _ours(arguments[0])):
            return self._archived(path, *arguments[1:], **options)
        return self.__wrapped__(*arguments, **options)


def install() -> None:
    """Replaces the system's functions in every module that holds one."""
    pairs: list[tuple[Any, Any]] = [
        (open, _open),
        (os.stat, _stat),
        (os.lstat, _stat),
        (os.listdir, _listdir),
        (os.scandir, _Entries),
    ]
    replacements = {id(real): _Either(real, archived) for real, archived in pairs}
    for module in list(sys.modules.values()):
        for name, value in list(vars(module).items()):
            if id(value) in replacements:
                setattr(module, name, replacements[id(value)])
