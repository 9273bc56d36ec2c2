// An agent on the Vercel AI SDK. It never closes its toolbox, and must end all the same.

import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, stepCountIs } from "ai";
import { type Question, Toolbox } from "toolcell";
import { tools } from "toolcell/ai";

async function ask(question: Question) {
  console.log(question.kind, question.tool, question.arguments.target);
  return question.arguments.target === "old" || "keep that one";
}

const provider = createOpenAICompatible({
  name: "scripted",
  baseURL: String(process.env.OPENAI_BASE_URL),
  apiKey: process.env.OPENAI_API_KEY,
});
const { text } = await generateText({
  model: provider("scripted"),
  tools: await tools(await Toolbox.open({ plugins: "plugins", approve: ask })),
  stopWhen: stepCountIs(10),
  prompt: "the task",
});
console.log(text);
