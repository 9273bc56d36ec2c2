/** A call that failed, with the fields of the error object. `JSON.stringify` gives that object. */
export class ToolError extends Error {
  override name = "ToolError";

  constructor(
    readonly error_code: string,
    message: string,
    /** Calling again, with corrected arguments or after a wait, is safe and can succeed. */
    readonly retryable: boolean,
  ) {
    super(message);
  }

  toJSON(): { error_code: string; message: string; retryable: boolean } {
    return { error_code: this.error_code, message: this.message, retryable: this.retryable };
  }
}

/** The toolbox could not be opened, is closed, or has lost its process: a `host_error`. */
export class ToolboxError extends ToolError {
  override name = "ToolboxError";

  constructor(message: string) {
    super("host_error", message, false);
  }
}
