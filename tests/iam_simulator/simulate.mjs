// Reads a JSON list of simulations on standard input, and writes the list of their results.
import { readFileSync } from "node:fs";
// The checked entry point drops condition keys that its data lacks, such as namespacePath.
import { runUnsafeSimulation } from "@cloud-copilot/iam-simulate";

const simulations = JSON.parse(readFileSync(0, "utf8"));
console.log(JSON.stringify(simulations.map((simulation) => runUnsafeSimulation(simulation, {}))));
