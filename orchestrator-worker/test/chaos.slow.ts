import { randomInt } from "node:crypto";
import { describe, test } from "node:test";
import { ChaosRig, playEpisodes } from "./chaos/suite.ts";

const faults = Number(process.env.CHAOS_FAULTS ?? 1000);
const firstSeed = Number(process.env.CHAOS_FIRST_SEED ?? randomInt(1e9));

function* seeds(): Generator<number> {
  for (let seed = firstSeed; ; seed++) yield seed;
}

describe("seeded faults", () => {
  const rig = new ChaosRig();

  // Each wait inside has a limit of its own.
  test(`the promises hold through ${faults} faults, from seed ${firstSeed}`, { timeout: Infinity }, (context) =>
    playEpisodes(rig, context, { seeds: seeds(), brief: false, faults }),
  );
});
