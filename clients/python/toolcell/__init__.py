"""Runs a language model's tools as sandboxed WebAssembly, in the `toolcell` program."""

from ._client import Approver, Arguments
from ._toolbox import AsyncToolbox, Toolbox
from ._types import Action, Blob, Format, Output, Place, Question, ToolboxError, ToolError

__all__ = [
    "Action",
    "Approver",
    "Arguments",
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
