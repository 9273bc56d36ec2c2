// Searches the web through Brave's API. The host adds the key.
import { decodeHTML } from "entities";
import { http, setting, ToolError, tool } from "toolcell-sdk";

/** @type {Record<string, string>} */
const FRESHNESS = { day: "pd", week: "pw", month: "pm", year: "py" };
const text = { type: "string" };

tool({
  name: "web_search",
  description: "Searches the web, and returns the title, address and a snippet of the best pages.",
  effect: "read-only",
  examples: [{ query: "WebAssembly component model", count: 3 }],
  input: {
    type: "object",
    properties: {
      query: {
        ...text,
        minLength: 1,
        maxLength: 400,
        description: "What to look for, in at most 50 words.",
      },
      count: {
        type: "integer",
        minimum: 1,
        maximum: 20,
        description: "How many pages; 5 if left out.",
      },
      within: {
        ...text,
        enum: Object.keys(FRESHNESS),
        description: "Only pages as recent as this.",
      },
    },
    required: ["query"],
    additionalProperties: false,
  },
  output: {
    type: "object",
    properties: {
      results: {
        type: "array",
        items: {
          type: "object",
          properties: { title: text, url: text, snippet: text },
          required: ["title", "url", "snippet"],
        },
      },
    },
    required: ["results"],
  },
  run: search,
});

/**
 * @param {{query: string, count?: number, within?: string}} args
 * @returns {Promise<object>}
 */
async function search({ query, count = 5, within }) {
  const reply = await http.get(
    setting("SEARCH_URL") ?? "https://api.search.brave.com/res/v1/web/search",
    {
      query: { q: query, count, freshness: within && FRESHNESS[within], text_decorations: false },
      headers: { accept: "application/json" },
    },
  );
  try {
    reply.throwForStatus();
  } catch (error) {
    throw error instanceof ToolError ? explain(reply, error) : error;
  }
  /** @type {{title: string, url: string, description?: string}[]} */
  const pages = reply.json().web?.results ?? [];
  return {
    results: pages.map(({ title, url, description }) => ({
      title: decodeHTML(title),
      url,
      snippet: decodeHTML(description ?? ""),
    })),
  };
}

/**
 * Brave answers 422 to a bad key and a bad query alike, and 429 to a spent quota too.
 * @param {http.Reply} reply
 * @param {ToolError} error What its status alone says.
 * @returns {ToolError}
 */
function explain(reply, error) {
  if (reply.text().includes("SUBSCRIPTION_TOKEN_INVALID")) {
    return new ToolError("unauthorized", "the search service refused the key");
  }
  if (reply.text().includes("QUOTA_LIMITED")) {
    return new ToolError("quota_exceeded", "the search service's quota is spent");
  }
  if (reply.status === 422) {
    return new ToolError("invalid_query", error.message, { retryable: true });
  }
  return error;
}
