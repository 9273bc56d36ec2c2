from toolcell_sdk import ToolError, tool


@tool(effect="read-only", examples=[{"name": "World"}])
def greet(name: str) -> str:
    """Greets a person by name.

    Args:
        name: Who to greet.
    """
    if not name.strip():
        raise ToolError("empty_name", "give a name", retryable=True)
    return f"Hello, {name}!"
