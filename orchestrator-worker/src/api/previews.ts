import * as z from "zod";
import { isoTime } from "./fields.ts";

const portRule = "must be a whole number from 1 to 65535";

export const previewRequest = z.object({
  port: z.int(portRule).min(1, portRule).max(65535, portRule).describe("The port that the server listens on."),
});

export const preview = z.object({ port: z.int(), url: z.string().meta({ format: "uri" }), createdAt: isoTime });
export type Preview = z.output<typeof preview>;

export const previewList = z.object({ previews: z.array(preview).describe("In order of port.") });
export type PreviewList = z.output<typeof previewList>;
