"""What an author is shown of an exception."""

import sys
import traceback

from .interpreter import PROJECT


def explain(error: BaseException) -> str:
    """The chain of causes, with the project's own lines and no others."""
    report = traceback.TracebackException.from_exception(error, lookup_lines=False)
    unvisited = [report]
    while unvisited:
        each = unvisited.pop()
        each.stack[:] = [frame for frame in each.stack if frame.filename.startswith(PROJECT)]
        unvisited.extend(filter(None, [each.__cause__, each.__context__, *(each.exceptions or [])]))
    text = "".join(report.format()).replace(f'"{PROJECT}/', '"')
    hint = _hint(error)
    return f"{text}hint: {hint}\n" if hint else text


def _hint(error: BaseException) -> str | None:
    if isinstance(error, ModuleNotFoundError) and error.name:
        if error.name.partition(".")[0] in sys.stdlib_module_names:
            return "this part of the standard library needs native code that a plugin lacks"
        return "list its package under `dependencies` in pyproject.toml"
    if isinstance(error, FileNotFoundError) and "temporary directory" in str(error):
        return "the plugin's policy needs `[tmp]`"
    if isinstance(error, FileNotFoundError) and str(error.filename).startswith(PROJECT):
        return "a tool cannot read the project's data files; read them in module code"
    if isinstance(error, RuntimeError) and "can't start new thread" in str(error):
        return "a plugin has no threads; asyncio can run requests side by side"
    return None
