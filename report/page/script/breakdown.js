// Each rank's mean step as a stacked bar.
import { most, ranks, stepParts, stepTotal } from "./data.js";
import { duration, el, legend, note, rankName } from "./dom.js";
import { LEFT } from "./chart.js";
import { RankChart, rankPicker, rowRank } from "./rank_rows.js";

export function breakdown() {
  const timed = ranks.filter((one) => one.breakdown);
  const longest = most(timed, (one) => stepTotal(one.breakdown));
  // The overview has the same bar for a single rank.
  if (!(longest > 0) || ranks.length < 2) return [];
  // Ranks in lockstep have equal steps. The worst is the one that is busy while the others wait.
  const ownTime = ({ breakdown: step }) => (step ? stepTotal(step) - step.waiting_seconds : -1);
  const waits = timed.some((one) => one.breakdown.waiting_seconds > 0);
  const chart = new RankChart("Each rank's mean step, by phase", paint, describe);

  function paint() {
    chart.beginRows(28);
    const x = (seconds) => LEFT + Math.round((seconds / longest) * chart.plot);
    chart.groups.forEach((group, row) => {
      const step = rowRank(group, ownTime).breakdown;
      const top = chart.rowTop(row);
      const middle = top + chart.barHeight / 2;
      if (!step && chart.rowHeight >= 12) chart.text("Not recorded", LEFT, middle, "left");
      let at = 0;
      for (const [, name, seconds] of step ? stepParts(step) : []) {
        chart.box(name, x(at), top, x(at + seconds) - x(at), chart.barHeight);
        at += seconds;
      }
    });
    chart.timeAxis(0, longest);
  }

  function describe(group) {
    const one = rowRank(group, ownTime);
    const parts = one.breakdown ? stepParts(one.breakdown) : [];
    return [rankName(one), ...parts.map(([label, , seconds]) => `${label}: ${duration(seconds)}`)];
  }

  // Only the parts that some rank has are in the legend.
  const seen = new Map(timed.flatMap((one) => stepParts(one.breakdown).filter((part) => part[2] > longest / 1000)
    .map(([label, name]) => [name, name === "communication" && waits ? "Transfer" : label])));
  return [
    note("This is each rank's average step. The rank that waits least is the one that the others wait for."),
    el("div.bar", legend(stepParts(timed[0].breakdown).filter(([, name]) => seen.has(name))
      .map(([, name]) => [seen.get(name), name])), rankPicker()),
    chart.canvas, chart.caption,
  ];
}
