"""A tool's description, and its parameters' descriptions, from its docstring."""

import inspect
import re

_ARGS_SECTION = re.compile(r"^(?:Args|Arguments):\n((?:[ \t]+.*\n?|\n)*)", re.MULTILINE)
_PARAMETER = re.compile(r"^(\w+)(?: \(.*?\))?:(.*(?:\n[ \t]+.*)*)", re.MULTILINE)


def parse(docstring: str) -> tuple[str, dict[str, str]]:
    """Parameters are described under `Args:`, one `name: text` each."""
    text = inspect.cleandoc(docstring)
    section = _ARGS_SECTION.search(text)
    entries = _PARAMETER.findall(inspect.cleandoc("\n" + section[1])) if section else []
    parameters = {name: " ".join(words.split()) for name, words in entries}
    # The model has no use for the source's line width.
    description = re.sub(r"(?<=\S)\n(?=[^\s*-])", " ", _ARGS_SECTION.sub("", text))
    return description.strip(), parameters
