import { randomInt } from "node:crypto";
import { describe, test } from "node:test";
import { ChaosRig, playEpisodes } from "./chaos/suite.ts";

const faults = Number(process.env.CHAOS_FAULTS ?? 1000);
const firstSeed = Number(process.env.CHAOS_FIRST_SEED ?? randomInt(1e9));

function* seeds(): Generator<number> {
  for (let seed = firstSeed; ; seed++) yield seed;
}

// Each wait inside has a limit of its own.
describe("seeded faults", { timeout: Infinity }, () => {
  const rig = new ChaosRig();

  test(`the promises hold through ${faults} faults, from seed ${firstSeed}`, (context) =>
    playEpisodes(rig, context, { seeds: seeds(), brief: false, faults }));
});
