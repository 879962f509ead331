// An agent's text is untrusted. It becomes elements chosen here and text nodes, and is never parsed as HTML.
import { Image } from "lucide-preact";
import { lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { type ComponentChild, h } from "preact";
import { useMemo } from "preact/hooks";
import { CopyButton } from "./actions.tsx";
import { colouredLines } from "./colours.ts";
import { webUrl } from "./format.ts";

/** What is nested deeper is shown as its source. */
const maxDepth = 24;
/** Short rows are padded, so a few kilobytes could make a table of millions of cells. */
const maxCells = 20_000;

/** The lexer resolves only numeric references. These are the named ones that models write. */
const entities: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: "\u00a0" };

export function Markdown({ text }: { text: string }) {
  const content = useMemo(() => {
    const source = <p class="source">{text}</p>;
    try {
      return mostCells(text) > maxCells ? source : draw(lexer(text), 0);
    } catch {
      return source; // Thousands of nested quotes overflow the lexer's stack.
    }
  }, [text]);
  return <div class="markdown">{content}</div>;
}

function mostCells(text: string): number {
  const lines = text.split("\n");
  return lines.length * Math.max(...lines.map((line) => line.split("|").length));
}

function draw(tokens: Token[], depth: number): ComponentChild[] {
  return tokens.map((token) => (depth > maxDepth ? token.raw : drawToken(token as MarkedToken, depth + 1)));
}

function drawToken(token: MarkedToken, depth: number): ComponentChild {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "text":
      return token.tokens ? draw(token.tokens, depth) : unescaped(token.text);
    case "escape":
      return token.text;
    case "paragraph":
      return <p>{draw(token.tokens, depth)}</p>;
    case "heading": // The page's own headings come above a message's.
      return h(`h${Math.min(token.depth + 1, 6)}`, null, draw(token.tokens, depth));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, draw(token.tokens, depth));
    case "br":
    case "hr":
      return h(token.type, null);
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return <CodeBlock code={token.text} language={token.lang?.split(/\s/)[0] ?? ""} />;
    case "list":
      return token.ordered ? (
        <ol start={token.start || 0}>{draw(token.items, depth)}</ol>
      ) : (
        <ul>{draw(token.items, depth)}</ul>
      );
    case "list_item":
      return <li class={token.task ? "task" : undefined}>{draw(token.tokens, depth)}</li>;
    case "checkbox":
      return <input type="checkbox" checked={token.checked} disabled />;
    case "table":
      return drawTable(token, depth);
    case "link":
      return drawLink(token.href, draw(token.tokens, depth));
    case "image": // Loading it would let the agent send out what it knows, in the address.
      return drawLink(token.href, [<Image key="icon" aria-hidden />, " ", token.text || "image"]);
    case "html":
      return token.block ? <p class="source">{token.raw.trimEnd()}</p> : token.raw;
  }
}

function unescaped(text: string): string {
  return text.replace(/&(amp|lt|gt|quot|apos|nbsp);/g, (whole, name: string) => entities[name] ?? whole);
}

function drawLink(address: string, content: ComponentChild): ComponentChild {
  const href = webUrl(unescaped(address))?.href;
  if (!href) return content;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {content}
    </a>
  );
}

function drawTable({ header, rows }: Tokens.Table, depth: number): ComponentChild {
  const drawCell = (cell: Tokens.TableCell) =>
    h(cell.header ? "th" : "td", { "data-align": cell.align }, draw(cell.tokens, depth));
  return (
    <table>
      <thead>{h("tr", null, header.map(drawCell))}</thead>
      <tbody>{rows.map((row) => h("tr", null, row.map(drawCell)))}</tbody>
    </table>
  );
}

function CodeBlock({ code, language }: { code: string; language: string }) {
  return (
    <div class="code-block">
      <pre class="output">{colouredLines(code.split("\n"), language).map((line) => [line, "\n"])}</pre>
      <CopyButton text={code} />
    </div>
  );
}
