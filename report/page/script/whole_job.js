// The step times of the whole job, with this run's steps among them.
import { ranks, summary, worst } from "./data.js";
import { count, duration, legend, note } from "./dom.js";
import { Chart, LEFT, roundStep, ticks } from "./chart.js";

export function wholeJob() {
  const entries = summary.step_times ?? [];
  if (entries.length < 2) return [];
  // The curves are of all the job's ranks, of which this run may have only one.
  const isAlone = ranks.length < 2 && entries.every((entry) => !entry.spread_seconds);
  const series = isAlone ? [["Step time", "accent", "median_seconds"]] : [
    ["Slowest rank", "communication", "slowest_seconds"],
    ["Median rank", "accent", "median_seconds"],
    ["Spread between ranks", "input", "spread_seconds"],
  ];
  const chart = new Chart("Step times of the whole job", paint, describe);
  const { first, last } = summary.steps ?? { first: 0, last: 0 };
  const span = Math.max(entries.at(-1).step, last, 1);
  const x = (step) => LEFT + (step / span) * (chart.plot - 2);

  function paint() {
    chart.begin(220);
    // A few long pauses would flatten a slowdown, so they end at the top.
    const sorted = entries.map((entry) => entry.slowest_seconds).sort((a, b) => a - b);
    const highest = Math.max(Math.min(sorted.at(-1), 3 * sorted[Math.floor(0.9 * sorted.length)]), 1e-6);
    const step = roundStep(highest / 5);
    const high = (Math.floor(highest / step) + 1) * step;
    const y = (seconds) => chart.bottom - Math.min(seconds / high, 1) * (chart.bottom - 12);
    chart.valueAxis(ticks(0, high + step / 2, step), y, duration);
    for (const at of ticks(0, span, Math.max(1, roundStep((span * 110) / chart.plot)))) {
      chart.tick(at ? count(at) : "step 0", x(at));
    }
    chart.pen.globalAlpha = 0.35;
    if (last) chart.box("muted", x(first - 1), 0, Math.max(2, x(last) - x(first - 1)), chart.bottom);
    for (const [, name, key] of [...series].reverse()) {
      chart.line(entries.map((entry) => [x(entry.step), y(entry[key])]), name, 1.5);
    }
  }

  function describe(atX) {
    const entry = worst(entries, (each) => -Math.abs(x(each.step) - atX));
    if (isAlone) return [`Up to step ${count(entry.step)}`, `Step time: ${duration(entry.median_seconds)}`];
    return [`Up to step ${count(entry.step)}`, `Median rank: ${duration(entry.median_seconds)}`,
      `Slowest: rank ${entry.slowest_rank}, ${duration(entry.slowest_seconds)}`,
      `Spread: ${duration(entry.spread_seconds)}`];
  }

  return [note("These are the step times since the job began. Point at a peak that is cut off to see its height."),
    chart.canvas, legend([...series, ["This run", "muted"]])];
}
