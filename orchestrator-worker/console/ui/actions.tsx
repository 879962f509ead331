import { signal, useSignal } from "@preact/signals";
import { Check, Copy, Download, LoaderCircle, type LucideIcon, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { sentence } from "./format.ts";

const toastMs = 2500;

const toast = signal<{ text: string; problem: boolean } | undefined>(undefined);

export function announce(text: string): void {
  const shown = { text, problem: false };
  toast.value = shown;
  setTimeout(() => {
    if (toast.value === shown) toast.value = undefined;
  }, toastMs);
}

/** Shows a failure until it is dismissed, or the reader tries something else. */
export function complain(problem: unknown): void {
  toast.value = { text: sentence(problem), problem: true };
}

function dismiss(): void {
  toast.value = undefined;
}

export function Toast() {
  const shown = toast.value;
  return (
    <div class="toasts" role="status">
      {shown && (
        <p class={shown.problem ? "toast problem" : "toast"}>
          <span>{shown.text}</span>
          {shown.problem && <Button icon={X} label="Dismiss" onClick={dismiss} />}
        </p>
      )}
    </div>
  );
}

export function Spinner() {
  return <LoaderCircle class="spinner" aria-hidden />;
}

interface ButtonProps {
  /** If it returns a promise, the button is busy until that settles, and a rejection is shown. */
  onClick: () => unknown;
  icon?: LucideIcon;
  /** The name of a button that has no text. */
  label?: string;
  class?: string;
  disabled?: boolean;
  children?: ComponentChildren;
}

export function Button({ onClick, icon: Icon, label, class: look = "", disabled, children }: ButtonProps) {
  const busy = useSignal(false);
  const act = async () => {
    if (busy.value) return;
    if (toast.value?.problem) dismiss();
    busy.value = true;
    try {
      await onClick();
    } catch (error) {
      complain(error);
    }
    busy.value = false;
  };
  return (
    <button
      type="button"
      class={`button ${children ? "" : "icon"} ${look}`}
      aria-label={label}
      title={label}
      aria-busy={busy.value}
      disabled={disabled}
      onClick={act}
    >
      {busy.value && Icon ? <Spinner /> : Icon && <Icon aria-hidden />}
      {children}
    </button>
  );
}

export function CopyButton({ text }: { text: string }) {
  const copied = useSignal(false);
  const copy = async () => {
    await navigator.clipboard.writeText(text);
    copied.value = true;
    setTimeout(() => {
      copied.value = false;
    }, toastMs);
  };
  return <Button class="copy" icon={copied.value ? Check : Copy} label="Copy" onClick={copy} />;
}

interface DownloadProps {
  name: string;
  /** A plain link could not carry the token. */
  load: () => Blob | Promise<Blob>;
  children?: ComponentChildren;
}

export function DownloadButton({ name, load, children }: DownloadProps) {
  const save = async () => {
    // A blob has this page's origin. With its own type, an agent's HTML could be opened as a page of the console.
    const href = URL.createObjectURL(new Blob([await load()], { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: name.split("/").at(-1) }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  return (
    <Button icon={Download} label={children ? undefined : `Download ${name}`} onClick={save}>
      {children}
    </Button>
  );
}
