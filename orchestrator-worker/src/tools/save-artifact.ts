import * as z from "zod";
import { tool } from "./tool.ts";

const fileToSave = z.object({
  path: z.string().min(1).max(4095).describe("The file's path: absolute, or from the top of the workspace."),
  name: z.string().min(1).max(255).optional().describe("What to call it. By default, the file's own name."),
});

/** A host tool with which the agent hands over a file that outlives its container. */
export const saveArtifact = tool({
  name: "saveArtifact",
  description:
    "Saves one file for the user to download, such as a report, a build or a screenshot. It outlives this container.",
  input: fileToSave,
  idempotent: true,
  execute: (file, { thread }) => thread.saveArtifact(file),
});
