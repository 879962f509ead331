import type { LiveThread } from "../client/live-thread.ts";
import type { Session } from "../state/session.ts";

export interface PanelProps {
  session: Session;
  live: LiveThread;
  visible: boolean;
}
