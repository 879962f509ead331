import { type Signal, useSignal } from "@preact/signals";
import { AppWindow, FileDiff, MessagesSquare, Paperclip, SquareTerminal } from "lucide-preact";
import { Artifacts } from "./artifacts.tsx";
import { Changes } from "./changes.tsx";
import { Previews } from "./previews.tsx";
import type { PanelProps } from "./props.ts";
import { Terminal } from "./terminal.tsx";

const panels = [
  { name: "Changes", icon: FileDiff, View: Changes },
  { name: "Preview", icon: AppWindow, View: Previews },
  { name: "Terminal", icon: SquareTerminal, View: Terminal },
  { name: "Artifacts", icon: Paperclip, View: Artifacts },
] as const;

export type PanelName = (typeof panels)[number]["name"];

/** A panel is made when it is first opened, and then only hidden, so that a shell or a preview keeps its state. */
export function Panels({ open, ...props }: Omit<PanelProps, "visible"> & { open: Signal<PanelName | undefined> }) {
  const made = useSignal<(PanelName | undefined)[]>([]);
  const toggle = (name?: PanelName) => () => {
    open.value = open.value === name ? undefined : name;
    if (!made.value.includes(name)) made.value = [...made.value, name];
  };
  return (
    <>
      <nav class="rail" aria-label="Panels">
        <button type="button" class="when-compact" aria-pressed={!open.value} onClick={toggle()}>
          <MessagesSquare aria-hidden /> Chat
        </button>
        {panels.map(({ name, icon: Icon }) => (
          <button key={name} type="button" aria-pressed={open.value === name} onClick={toggle(name)}>
            <Icon aria-hidden /> {name}
          </button>
        ))}
      </nav>
      {panels.map(
        ({ name, View }) =>
          made.value.includes(name) && (
            <section key={name} class="panel" aria-label={name} hidden={open.value !== name}>
              <View {...props} visible={open.value === name} />
            </section>
          ),
      )}
    </>
  );
}
