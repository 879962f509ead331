// What the tests and the Worker under test say to each other.

/** Counts say how many more times a fault happens. They are stored, so they outlive a reset. */
export interface Faults {
  /** Probes hang until this is unset. */
  slowStart?: boolean;
  failedDestroys?: number;
  failedRestores?: number;
  failedSnapshots?: number;
  /** Exports that break off after their first bytes. */
  brokenExports?: number;
  /** The name `default` leads to the image `other`, as after a deploy. */
  newImage?: boolean;
  /** The Durable Object is reset at the named moment, once. */
  resetAt?:
    | "before-start"
    | "after-start"
    | "before-destroy"
    | "after-destroy"
    | "before-post"
    | "after-post"
    | `${"before" | "after"}-${"export" | "import" | "adopt"}`;
  /** What happens to the link after each event. */
  afterEachEvent?: "reset" | "close" | "break";
  /** With afterEachEvent: after this event, the Durable Object is out of service for 30 s. */
  outageAfter?: number;
  /** berthd cannot be reached until this is unset. */
  unreachable?: boolean;
  ignoreCancel?: boolean;
}

/** What the platform was asked, and how often the Durable Object was constructed. */
export interface Observed {
  lives: number;
  starts: { instance?: unknown; token?: string; fromSnapshot: boolean }[];
  destroys: number;
  inactivityTimeouts: number[];
}
