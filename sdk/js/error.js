/**
 * Reaches the model as `{error_code, message, retryable}`. Anything else that is thrown becomes a
 * `tool_error` that is not retryable.
 */
export class ToolError extends Error {
  /**
   * @param {string} code Lower-case letters, digits and `_`, such as `not_found`.
   * @param {string} message What went wrong and what to do about it, written for the model.
   * @param {{retryable?: boolean}} [options] Whether calling again is safe and can succeed.
   */
  constructor(code, message, { retryable = false } = {}) {
    super(message);
    this.code = code;
    this.retryable = retryable;
  }
}
