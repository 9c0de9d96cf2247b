// Reads a JSON list of simulations on standard input, and writes the list of their results.
import { readFileSync } from "node:fs";
import { runSimulation, runUnsafeSimulation } from "@cloud-copilot/iam-simulate";

// The unchecked entry point takes actions and keys that the simulator's data lacks, such as IngestData,
// but it ignores a session policy and fails on a resource policy.
async function decide(simulation) {
  if (!simulation.resourcePolicy && !simulation.sessionPolicy) return runUnsafeSimulation(simulation, {});
  const outcome = await runSimulation(simulation, {});
  if (outcome.resultType === "error") throw new Error(JSON.stringify(outcome.errors));
  const dropped = outcome.result?.ignoredContextKeys ?? [];
  if (dropped.length) throw new Error(`The simulator dropped ${dropped} from ${simulation.request.action}`);
  return outcome.overallResult;
}

const results = [];
for (const simulation of JSON.parse(readFileSync(0, "utf8"))) results.push(await decide(simulation));
console.log(JSON.stringify(results));
