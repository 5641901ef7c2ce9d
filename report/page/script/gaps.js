// What the run lacks. The heading names each gap, and a section explains it.
import { analysis, data, namesHosts, namesRanks, ranks, summary } from "./data.js";
import { el, plural, rangesOf, withCode } from "./dom.js";

const MOST_RANGES = 8;

// " on ranks 0–3, 8", or nothing if all ranks are meant.
function onRanks(some) {
  if (!namesRanks || some.length === ranks.length) return "";
  const ranges = rangesOf(some.map((one) => one.rank));
  return ` on rank${some.length > 1 ? "s" : ""} ${ranges.slice(0, MOST_RANGES).join(", ")}${
    ranges.length > MOST_RANGES ? " and others" : ""}`;
}

// A gap has a short `name` and `sentences`. It is a loss if tfprof meant to record it and failed.
function findGaps() {
  const found = [];
  const add = (name, sentences, isLoss = false) => found.push({ name, sentences, isLoss });
  const addForRanks = (lacksIt, name, sentence, isLoss) => {
    const some = summary.ranks.filter(lacksIt);
    if (some.length) add(name, [sentence(onRanks(some), some)], isLoss);
  };

  if (summary.warnings.length) add(plural(summary.warnings.length, "warning"), summary.warnings, true);
  else if (!summary.complete) add("data lost", ["Not all of this run was recorded."], true);
  if (!ranks.length) {
    add("no ranks", ["No rank was recorded."], true);
    return found;
  }
  addForRanks((one) => one.lost_events, "events lost", (on, some) =>
    `tfprof lost ${plural(some.reduce((all, one) => all + one.lost_events, 0), "event")}${on}.`, true);
  addForRanks((one) => one.gpu?.unseen, "GPU not seen",
    (on) => `The GPU was at work${on}, but that work was not recorded.`, true);
  addForRanks((one) => !one.breakdown && !one.gpu?.unseen, "no breakdown",
    (on) => `Too few ops were recorded${on} to tell where the time goes.`);
  const highest = Math.max(ranks.at(-1).rank, ...analysis.collectives.map((row) =>
    row.ranks.reduce((a, b) => Math.max(a, b), 0)));
  if (highest >= ranks.length) {
    add("not all ranks", [`This run has ${plural(ranks.length, "rank")} of a job that has at least ${highest + 1}.`]);
  }
  if (!(analysis.step_seconds > 0)) {
    add("no steps", ["No steps were marked, so all figures are for the whole recording."]);
  }
  addForRanks((one) => !one.stack_samples, "no Python samples",
    (on) => `Python's stack was not sampled${on}, so slow lines of code cannot be found${on && " there"}.`);
  addForRanks((one) => one.dropped_stack_samples > one.stack_samples / 4, "Python samples dropped",
    (on) => `Over a fifth of the samples of Python's stack were dropped${on}, so the times of lines are less exact. A longer window helps.`);
  if (namesHosts && summary.hosts.some((host) => host.clock?.error_bound_ns == null)) {
    add("clocks not aligned", ["The hosts' clocks were not aligned, so the timeline may shift them against each other."]);
  }
  if (analysis.replayed_steps) {
    const { first, last } = analysis.replayed_steps;
    add("not all steps compared",
      [`To save memory, the ranks were compared with each other in steps ${first}–${last} only.`]);
  }
  if (data.verdict.unchecked.length) add("some checks not made", data.verdict.unchecked);
  return found;
}

export const gaps = findGaps();

export const gapList = () => (gaps.length ? [el("ul", gaps.flatMap(({ sentences, isLoss }) =>
  sentences.map((sentence) => el(isLoss ? "li.alert" : "li", withCode(sentence)))))] : []);

export const noteList = () =>
  (summary.notes.length ? [el("ul", summary.notes.map((text) => el("li", withCode(text))))] : []);
