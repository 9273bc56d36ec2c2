"""What componentize-py imports to make the interpreter. It looks here for the two classes."""

from toolcell_sdk._guest import interpreter
from toolcell_sdk._guest.exports import Tools, WitWorld

__all__ = ["Tools", "WitWorld"]

interpreter.prepare()
