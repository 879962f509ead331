// Prints a run request made with TanStack AI's own helpers, as its coordinator makes one.
// The arguments are the tool-exec URL, its token and the prompt.
import { createSecrets, defineWorkspace, toolDescriptors } from "@tanstack/ai-sandbox";

const [toolExecUrl, toolExecToken, prompt] = process.argv.slice(2);
const echo = {
  name: "echo",
  description: "Repeats text.",
  inputSchema: { type: "object", properties: { text: { type: "string" } } },
};

console.log(
  JSON.stringify({
    runId: crypto.randomUUID(),
    threadId: "tanstack-thread",
    messages: [
      { role: "user", content: "What is the code word?" },
      { role: "assistant", content: null, toolCalls: [] },
      { role: "user", content: [{ type: "text", content: prompt }] },
    ],
    harness: "claude-code",
    model: "sonnet",
    workspace: defineWorkspace({
      source: { type: "none" },
      secrets: createSecrets({ ANTHROPIC_API_KEY: "stays in the coordinator" }),
    }),
    toolDescriptors: toolDescriptors([echo]),
    toolExecUrl,
    toolExecToken,
  }),
);
