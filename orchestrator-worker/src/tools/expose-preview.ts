import { previewRequest } from "../api/previews.ts";
import { tool } from "./tool.ts";

/** A host tool with which the agent shows a server of its own to the user. */
export const exposePreview = tool({
  name: "exposePreview",
  description: "Returns a URL at which the user can open a web server that runs in this container.",
  guidance: [
    "The user cannot reach this container's localhost. To show them a web app, start its server in the background so",
    "that it outlives your command (setsid nohup COMMAND >/tmp/server.log 2>&1 &), check with curl that it answers,",
    "call exposePreview with its port, and give them the URL. The server can stay on localhost with its default host",
    "check, and hot reload works. Pages must use relative URLs: proxy other ports through the dev server. Anyone who",
    "has the URL can use the server, so expose only what the user wants to see, and never files that hold secrets.",
  ].join(" "),
  input: previewRequest,
  idempotent: true,
  async execute({ port }, { thread }) {
    return { port, url: (await thread.exposePreview(port)).url };
  },
});
