import { useSignal } from "@preact/signals";
import { Button, DownloadButton } from "./actions.tsx";
import { formatBytes, plainOutput } from "./format.ts";

/** How many characters are drawn at first, and on request. Laying out much more would stall the page. */
const firstLength = 6000;
const maxLength = 60_000;

interface Props {
  text: string;
  /** The file name of a download. */
  name: string;
  look?: "output" | "prose";
  /** Which part of a long text to show. */
  keep?: "start" | "end";
  /** For a text that is only the beginning of what the Worker has. */
  whole?: { bytes: number; load: () => Promise<Blob> };
}

/** Plain text of any length. */
export function Output({ text, name, look = "output", keep = "start", whole }: Props) {
  const length = useSignal(firstLength);
  const shown = plainOutput(keep === "start" ? text.slice(0, length.value) : text.slice(-length.value));
  const showMore = () => {
    length.value = maxLength;
  };
  return (
    <>
      <div class={look} data-keep={keep}>
        <div>{shown || <i class="quiet">Nothing</i>}</div>
      </div>
      {(text.length > length.value || whole) && (
        <p class="more">
          <span class="quiet">Only the {keep} is shown.</span>
          {length.value < maxLength && <Button onClick={showMore}>Show more</Button>}
          <DownloadButton name={name} load={whole?.load ?? (() => new Blob([text]))}>
            Download all{whole && ` (${formatBytes(whole.bytes)})`}
          </DownloadButton>
        </p>
      )}
    </>
  );
}
