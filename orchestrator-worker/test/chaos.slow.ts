import { randomInt } from "node:crypto";
import { describe, test } from "node:test";
import { chaosRig, playEpisodes } from "./chaos/suite.ts";

const faults = Number(process.env.CHAOS_FAULTS ?? 1000);
const firstSeed = Number(process.env.CHAOS_FIRST_SEED ?? randomInt(1e9));

function* seeds(): Generator<number> {
  for (let seed = firstSeed; ; seed++) yield seed;
}

describe("seeded faults", () => {
  const rig = chaosRig();

  test(`the promises hold through ${faults} faults, from seed ${firstSeed}`, (context) =>
    playEpisodes(rig, context, { seeds: seeds(), brief: false, faults }));
});
