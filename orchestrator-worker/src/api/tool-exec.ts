import * as z from "zod";
import { freeId } from "./fields.ts";

export const toolCallHeaders = z.object({
  "Idempotency-Key": freeId.optional().describe("Names the call. A DELETE needs it."),
});

export const toolCall = z.object({ name: z.string(), args: z.unknown().optional() });

export const toolResult = z.object({ result: z.unknown() });
export type ToolResult = z.output<typeof toolResult>;
