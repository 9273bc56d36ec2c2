"""Runs a language model's tools as sandboxed WebAssembly, in the `toolcell` program."""

from ._toolbox import AsyncToolbox, Toolbox
from ._types import Action, Blob, Format, Output, Place, Question, ToolboxError, ToolError

__all__ = [
    "Action",
    "AsyncToolbox",
    "Blob",
    "Format",
    "Output",
    "Place",
    "Question",
    "ToolError",
    "Toolbox",
    "ToolboxError",
]
