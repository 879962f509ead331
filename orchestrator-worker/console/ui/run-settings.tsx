import { useSignal } from "@preact/signals";
import { SlidersHorizontal } from "lucide-preact";
import type { TokenAccess } from "../../src/api/access.ts";
import type { Settings } from "../state/settings.ts";
import { Button } from "./actions.tsx";
import { Dialog } from "./parts.tsx";

/** Suggestions only: an image may have others. */
const builtInHarnesses = ["claude-code", "codex", "opencode", "grok-build", "gemini"];

interface Props {
  access: TokenAccess;
  settings: Settings;
  onChange: (settings: Settings) => void;
}

/** Offers as much as the app lets this token choose, which may be nothing. */
export function RunSettings({ access, settings, onChange }: Props) {
  const editing = useSignal(false);
  const edit = (open: boolean) => () => {
    editing.value = open;
  };
  const bind = (name: keyof Settings) => ({
    value: settings[name],
    onInput: ({ currentTarget: { value } }: { currentTarget: { value: string } }) =>
      // One harness's model means nothing to another.
      onChange({ ...settings, ...(name === "harness" && { model: "" }), [name]: value }),
  });
  const listed = access.harnesses.map(({ name }) => name);
  const harnesses = access.settings && settings.harness ? [...new Set([...listed, settings.harness])] : listed;
  const harness = harnesses.includes(settings.harness) ? settings.harness : "";
  return (
    <>
      {harnesses.length > 0 && (
        <select aria-label="Harness" {...bind("harness")} value={harness}>
          <option value="">Default agent</option>
          {harnesses.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      )}
      {access.settings && (
        <>
          <select aria-label="Approvals" {...bind("ask")}>
            <option value="">Default policy</option>
            <option value="commands">Ask before commands</option>
            <option value="everything">Ask before commands and edits</option>
          </select>
          <Button icon={SlidersHorizontal} label="Run settings" onClick={edit(true)} />
        </>
      )}
      {editing.value && (
        <Dialog title="Run settings" onClose={edit(false)}>
          <p class="quiet">They apply to the runs that you start in this thread. An empty field is left to the app.</p>
          <div class="pair">
            <label class="field">
              Harness
              <input list="harnesses" spellcheck={false} {...bind("harness")} />
            </label>
            <label class="field">
              Model
              <input spellcheck={false} {...bind("model")} />
            </label>
          </div>
          <datalist id="harnesses">
            {[...new Set([...listed, ...builtInHarnesses])].map((name) => (
              <option key={name} value={name} />
            ))}
          </datalist>
          <label class="field">
            Added to the system prompt
            <textarea rows={3} {...bind("systemPrompt")} />
          </label>
          <label class="field">
            Set-up commands, one a line, in place of the app's
            <textarea class="mono" rows={3} spellcheck={false} placeholder="npm ci" {...bind("setup")} />
          </label>
          <div class="buttons">
            <Button class="primary" onClick={edit(false)}>
              Done
            </Button>
          </div>
        </Dialog>
      )}
    </>
  );
}
