import { describe, test } from "node:test";
import { ChaosRig, playEpisodes } from "./chaos/suite.ts";

describe("seeded faults", () => {
  const rig = new ChaosRig();

  test("the promises hold through two short episodes", (context) =>
    playEpisodes(rig, context, { seeds: [1, 2], brief: true }));
});
