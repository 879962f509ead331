import { signal } from "@preact/signals";
import type { RootContent } from "hast";
import { type ComponentChild, h } from "preact";

/** Some grammars take seconds on a long line, so code with one stays plain. */
const maxLineLength = 500;

const grammars = signal<typeof import("./grammars.ts") | undefined>(undefined);
let requested = false;

/**
 * The lines with syntax colours. The grammars are fetched on first use: until then the lines are plain, and the
 * component that asked is drawn again when they arrive.
 */
export function colouredLines(lines: string[], language: string): ComponentChild[] {
  if (!language || lines.some((line) => line.length > maxLineLength)) return lines;
  if (!requested) {
    requested = true;
    import("./grammars.ts").then(
      (loaded) => {
        grammars.value = loaded;
      },
      () => {}, // Code can be read without colours.
    );
  }
  const lowlight = grammars.value?.lowlight;
  if (!lowlight?.registered(language)) return lines;

  const coloured: ComponentChild[][] = [[]];
  const walk = (nodes: RootContent[], classes: string) => {
    for (const node of nodes) {
      if (node.type === "element") walk(node.children, String(node.properties.className).replaceAll(",", " "));
      if (node.type !== "text") continue;
      for (const [n, text] of node.value.split("\n").entries()) {
        if (n > 0) coloured.push([]);
        coloured.at(-1)?.push(classes ? h("span", { class: classes }, text) : text);
      }
    }
  };
  walk(lowlight.highlight(language, lines.join("\n")).children, "");
  return coloured;
}
