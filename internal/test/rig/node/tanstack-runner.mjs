// The benchmark's peer: TanStack AI's in-container runner, assembled from its packages.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { chat } from "@tanstack/ai";
import { claudeCodeText } from "@tanstack/ai-claude-code";
import { defineSandbox, httpRemoteToolExecutor, remoteToolStubs, withSandbox } from "@tanstack/ai-sandbox";
import { localProcessSandbox } from "@tanstack/ai-sandbox-local-process";

/**
 * @param {any} run The body of POST /run.
 * @returns {AsyncIterable<unknown>}
 */
function events(run) {
  const sandbox = defineSandbox({ id: "bench", provider: localProcessSandbox(), workspace: run.workspace });
  return chat({
    adapter: claudeCodeText(run.model),
    threadId: run.threadId,
    messages: run.messages,
    tools: remoteToolStubs(run.toolDescriptors, httpRemoteToolExecutor(run.toolExecUrl, run.toolExecToken)),
    middleware: [withSandbox(sandbox)],
    stream: true,
  });
}

createServer(async (request, response) => {
  if (request.url === "/health") {
    response.end("ok");
    return;
  }
  const run = await json(request);
  response.setHeader("content-type", "application/x-ndjson");
  for await (const event of events(run)) {
    response.write(`${JSON.stringify(event)}\n`);
  }
  response.end();
}).listen(Number(process.env.RUNNER_PORT), "127.0.0.1");
