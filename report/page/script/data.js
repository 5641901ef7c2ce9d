// The run's data, with everything about one rank in one object.

export const data = JSON.parse(document.getElementById("data").textContent);
export const summary = data.summary;
export const analysis = summary.analysis;

// Unlike Math.max(...list), `most` and `least` take lists of any length.
export const most = (list, of = (x) => x) => list.reduce((a, x) => Math.max(a, of(x)), -Infinity);
export const least = (list, of = (x) => x) => -most(list, (x) => -of(x));
export const worst = (list, of) => list.reduce((a, b) => (of(b) > of(a) ? b : a));
export const sum = (list) => list.reduce((a, b) => a + b, 0);
export const clamp = (x, low, high) => Math.max(low, Math.min(high, x));

// The ranks that a finding names.
export const named = new Set(summary.findings.flatMap((finding) => finding.ranks));
const merged = new Map();
for (const one of [...summary.ranks, ...data.ranks]) {
  const known = merged.get(one.rank) ?? { segments: [], marks: [], collectives: [], memory: [] };
  merged.set(one.rank, { ...known, ...one, lateness: sum(one.late_ms ?? []) });
}
export const ranks = [...merged.values()].sort((a, b) => a.rank - b.rank);
// Only several ranks, or several hosts, need to be told apart by name.
export const namesRanks = ranks.length !== 1 || ranks[0].rank !== 0;
export const namesHosts = new Set(ranks.map((one) => one.host)).size > 1;

// Each phase is a label and the name of its colour in the style sheet.
export const PHASES = [
  ["Input", "input"], ["Compute", "compute"], ["Communication", "communication"],
  ["Idle", "idle"], ["Garbage collection", "collection"], ["Compilation", "compilation"],
  ["Python", "python"], ["Evaluation", "evaluation"], ["Checkpoint", "checkpoint"],
  ["Outside any step", "outside"],
];
// The members of a single rank's collectives are its GPUs.
export const WAITING = [`Waiting for other ${namesRanks ? "ranks" : "GPUs"}`, "waiting"];

// A step's parts as [label, colour, seconds]. Waiting is within communication, and pauses are
// within idle, so they are taken out.
export function stepParts(step) {
  const transfer = Math.max(0, step.communication_seconds - step.waiting_seconds);
  const pauses = step.compilation_seconds + step.garbage_collection_seconds;
  return [
    [...PHASES[0], step.input_seconds],
    [...PHASES[1], step.compute_seconds],
    [...WAITING, step.waiting_seconds],
    [step.waiting_seconds ? "Transfer" : "Communication", "communication", transfer],
    [...PHASES[5], step.compilation_seconds],
    [...PHASES[4], step.garbage_collection_seconds],
    [...PHASES[6], step.python_seconds],
    [...PHASES[3], Math.max(0, step.idle_seconds - pauses)],
  ];
}
export const stepTotal = (step) => sum(stepParts(step).map((part) => part[2]));
