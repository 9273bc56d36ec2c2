"""What the model is told of an exception."""

import traceback

from toolcell_sdk import ToolError

FILE = "<script>"

_MAX_FRAMES = 6
_MAX_LINE_CHARS = 200
_MAX_EXCEPTION_CHARS = 1500


def as_tool_error(error: BaseException, code: str) -> ToolError:
    """A tool's error keeps its code. The host adds what was printed, and which calls were made."""
    stack = traceback.extract_tb(error.__traceback__)
    # As a `TaskGroup` raises.
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
        stack.extend(traceback.extract_tb(error.__traceback__))
    exception = "".join(traceback.format_exception_only(error)).rstrip()
    exception = exception.replace(f"{ToolError.__module__}.", "")[:_MAX_EXCEPTION_CHARS]
    message = "\n".join([*_frames(stack, code), exception, *_hint(error)])
    if isinstance(error, ToolError):
        return ToolError(error.code, message, retryable=error.retryable)
    # The host takes this back if the script has changed anything.
    return ToolError("tool_error", message, retryable=True)


def _frames(stack: traceback.StackSummary, code: str) -> list[str]:
    """The script's own lines, the innermost last."""
    lines = code.replace("\r\n", "\n").split("\n")
    frames = []
    for frame in stack:
        if frame.filename == FILE and frame.lineno and frame.lineno <= len(lines):
            place = "" if frame.name == "<module>" else f", in {frame.name}"
            text = lines[frame.lineno - 1].strip()[:_MAX_LINE_CHARS]
            frames.append(f"line {frame.lineno}{place}: {text}")
    if len(frames) > _MAX_FRAMES:
        frames[1 : 1 - _MAX_FRAMES] = [f"({len(frames) - _MAX_FRAMES} more)"]
    return frames


def _hint(error: BaseException) -> list[str]:
    if isinstance(error, ModuleNotFoundError):
        return ["hint: there is only the standard library, less the parts that need a system"]
    if isinstance(error, RuntimeError) and "start new thread" in str(error):
        return ["hint: there are no threads; gather() runs many calls at once"]
    return []
