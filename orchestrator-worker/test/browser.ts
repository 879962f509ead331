// The browser of the tests. `.ci/install chromium` provides it.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium } from "playwright-core";

/** Starts the headless Chromium that is on PATH. It resolves no name but those of loopback. The caller closes it. */
export function launchBrowser(): Promise<Browser> {
  const candidates = (process.env.PATH ?? "").split(delimiter).map((directory) => join(directory, "chromium"));
  return chromium.launch({
    executablePath: candidates.find(existsSync) ?? assert.fail("chromium is not on PATH: run .ci/install chromium"),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost, EXCLUDE *.localhost",
    ],
  });
}
