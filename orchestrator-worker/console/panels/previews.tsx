import { useSignal } from "@preact/signals";
import { AppWindow, CircleAlert, ExternalLink, Plus, RotateCw, X } from "lucide-preact";
import type { TargetedSubmitEvent } from "preact";
import { Button, complain } from "../ui/actions.tsx";
import { webUrl } from "../ui/format.ts";
import { Empty } from "../ui/parts.tsx";
import { Asleep } from "./asleep.tsx";
import { Pending, useListing } from "./listing.tsx";
import type { PanelProps } from "./props.ts";

/** The page keeps its own origin, which dev servers need and which is never this one. It cannot navigate the console. */
const sandbox = "allow-scripts allow-same-origin allow-forms allow-modals";

export function Previews(props: PanelProps) {
  const { live } = props;
  // The addresses come from the Worker, and never from what the agent says.
  const listing = useListing(props, async () => (await live.api.previews()).previews);
  const chosen = useSignal<number | "another" | undefined>(undefined);
  const loads = useSignal(0);
  const choose = (port: typeof chosen.value) => {
    chosen.value = port;
  };
  const expose = async (port: number) => {
    await live.api.expose(port);
    await listing.reload();
    choose(port);
  };

  const { items } = listing;
  if (!items) return <Pending what="previews" listing={listing} />;
  if (live.thread.value?.state !== "awake") return <Asleep live={live} needs="A preview" />;
  const preview = items.find(({ port }) => port === chosen.value) ?? items.at(-1);
  if (!preview || chosen.value === "another") {
    return <ExposeForm onExpose={expose} onCancel={preview && (() => choose(undefined))} />;
  }
  const url = webUrl(preview.url);
  if (!url || url.origin === location.origin) {
    return (
      <Empty icon={CircleAlert} title="This preview is not shown">
        <p>It is not on an origin of its own, so it could read your token.</p>
      </Empty>
    );
  }
  return (
    <>
      <header class="toolbar">
        <select aria-label="Port" value={preview.port} onInput={(event) => choose(Number(event.currentTarget.value))}>
          {items.map(({ port }) => (
            <option key={port} value={port}>
              Port {port}
            </option>
          ))}
        </select>
        <Button icon={Plus} label="Expose another port" onClick={() => choose("another")} />
        <span class="gap" />
        <Button
          icon={RotateCw}
          label="Reload the preview"
          onClick={() => {
            loads.value += 1;
          }}
        />
        <a class="button icon" href={url.href} target="_blank" rel="noopener noreferrer" title="Open in a new tab">
          <ExternalLink role="img" aria-label="Open in a new tab" />
        </a>
        <Button
          icon={X}
          label="Close this preview"
          onClick={() => live.api.closePreview(preview.port).then(listing.reload)}
        />
      </header>
      <iframe
        key={`${loads.value} ${url.href}`}
        title={`Preview of port ${preview.port}`}
        sandbox={sandbox}
        referrerpolicy="no-referrer"
        src={url.href}
      />
    </>
  );
}

function ExposeForm({ onExpose, onCancel }: { onExpose: (port: number) => Promise<void>; onCancel?: () => void }) {
  const submit = (event: TargetedSubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    onExpose(Number(new FormData(event.currentTarget).get("port"))).catch(complain);
  };
  return (
    <Empty icon={AppWindow} title={onCancel ? "Expose another port" : "No preview yet"}>
      <p>Ask the agent to start a dev server and expose it, or name a port that is listening.</p>
      <form class="buttons" onSubmit={submit}>
        <input name="port" type="number" min={1} max={65535} placeholder="3000" aria-label="Port" required />
        <button type="submit" class="button">
          Expose
        </button>
        {onCancel && <Button onClick={onCancel}>Cancel</Button>}
      </form>
    </Empty>
  );
}
