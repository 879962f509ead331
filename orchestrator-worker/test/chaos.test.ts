import { describe, test } from "node:test";
import { chaosRig, playEpisodes } from "./chaos/suite.ts";

describe("seeded faults", () => {
  const rig = chaosRig();

  test("the promises hold through two short episodes", (context) =>
    playEpisodes(rig, context, { seeds: [1, 2], brief: true }));
});
