import { Moon, Power } from "lucide-preact";
import type { LiveThread } from "../client/live-thread.ts";
import { Button } from "../ui/actions.tsx";
import { Empty } from "../ui/parts.tsx";

/** Stands in for a panel that needs the container. Looking at a panel never starts one. */
export function Asleep({ live, needs }: { live: LiveThread; needs: string }) {
  return (
    <Empty icon={Moon} title="The thread is asleep">
      <p>{needs} needs its container.</p>
      <Button class="primary" icon={Power} onClick={() => live.api.wake().then(() => live.refresh())}>
        Wake it
      </Button>
    </Empty>
  );
}
