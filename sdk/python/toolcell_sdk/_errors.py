"""The failure that a tool reports to the model."""


class ToolError(Exception):
    """Reaches the model as `{error_code, message, retryable}`.

    `retryable` means that calling again, with corrected arguments or after a wait, is safe and can
    succeed. Any other exception becomes a `tool_error` that is not retryable.
    """

    def __init__(self, code: str, message: str, *, retryable: bool = False) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message
        self.retryable = retryable
        # As the model knows it.
        self.error_code = code
