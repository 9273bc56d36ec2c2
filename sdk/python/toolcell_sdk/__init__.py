"""Write a toolcell plugin as typed Python functions."""

import os
from typing import overload

from . import http, tools
from ._errors import ToolError
from ._registry import Blob, call, tool

__all__ = ["Blob", "ToolError", "call", "http", "setting", "tool", "tools"]


@overload
def setting(name: str) -> str | None: ...
@overload
def setting(name: str, default: str) -> str: ...
def setting(name: str, default: str | None = None) -> str | None:
    """A value from the policy's `[env]`. Read it inside a tool: module code runs at build time."""
    return os.environ.get(name, default)
