// All ranks on the aligned clock, in microseconds.
import { clamp, data, least, most, PHASES, ranks, sum, WAITING, worst } from "./data.js";
import { button, duration, el, legend, moment, note, rankName } from "./dom.js";
import { LEFT } from "./chart.js";
import { RankChart, rankPicker, rowRank } from "./rank_rows.js";
import { TimeView } from "./time_view.js";

const COLLECTIVE_PARTS = [WAITING, ["Transfer (thin bar)", "text"]];
const COMMUNICATION = PHASES.findIndex(([, name]) => name === "communication");
// Garbage collection and compilation are brief but telling, so they win a shared pixel easily.
const PHASE_WEIGHTS = [1, 1, 1, 1, 20, 20, 1, 1, 1, 1];

// Calls visit(start, end, phase) for the segments of a rank that touch a range.
function eachSegment({ start_us: start, segments }, from, to, visit) {
  for (let i = 0; i < segments.length && start <= to; i += 2) {
    const end = start + segments[i];
    if (end > from) visit(start, end, segments[i + 1]);
    start = end;
  }
}

export function timeline() {
  const traced = ranks.filter((one) => one.segments.length);
  const origin = least(traced, (one) => one.start_us);
  const last = most(traced, (one) => one.start_us + sum(one.segments.filter((_, i) => i % 2 === 0)));
  if (!(last > origin)) return [];
  const hasCollectives = ranks.some((one) => one.collectives.length);
  const chart = new RankChart("Timeline of all ranks", paint, describe);
  const view = new TimeView(last - origin, chart);
  const range = el("span.note", { id: "timeline-range", ariaLive: "polite" });
  const hint = note("");
  const path = ranks.length > 1 ? data.critical_path : [];
  const showsPath = el("input", { type: "checkbox", checked: true, onchange: () => chart.redraw() });
  const pixel = (us) => clamp(((us - origin - view.from) / view.span) * chart.plot, 0, chart.plot);
  const shownRank = (group) => {
    const drawn = group.filter((one) => one.segments.length);
    return rowRank(drawn.length ? drawn : group, (one) => one.lateness);
  };
  const phases = new Set();
  for (const one of traced) eachSegment(one, origin, last, (_start, _end, phase) => phases.add(phase));

  // Each pixel takes the phase that fills most of it, and equal neighbours are drawn as one box.
  function paintPhases(one, from, to, top, height) {
    const weights = new Float32Array(PHASES.length);
    const communication = new Path2D();
    let at = 0, runStart = 0, runPhase = -1;
    const run = (x, phase) => {
      if (phase === runPhase) return;
      if (runPhase >= 0) chart.box(PHASES[runPhase][1], LEFT + runStart, top, x - runStart, height);
      if (runPhase === COMMUNICATION) communication.rect(LEFT + runStart, top, x - runStart, height);
      [runStart, runPhase] = [x, phase];
    };
    eachSegment(one, from, to, (start, end, phase) => {
      const [left, right] = [pixel(start), pixel(end)];
      at = Math.floor(left);
      weights[phase] += (Math.min(right, at + 1) - left) * PHASE_WEIGHTS[phase];
      if (right < at + 1) return;
      run(at, weights.indexOf(Math.max(...weights)));
      if (right >= at + 2) run(at + 1, phase);
      at = Math.floor(right);
      weights.fill(0)[phase] = (right - at) * PHASE_WEIGHTS[phase];
    });
    run(at, -1);
    // As in the other charts, communication is split into the wait for other ranks and the rest.
    chart.pen.save();
    chart.pen.clip(communication);
    for (const [start, arrival] of one.collectives) {
      const [left, right] = [pixel(start), pixel(arrival)];
      if (right > left) chart.box("waiting", LEFT + left, top, right - left, height);
    }
    chart.pen.restore();
  }

  function paintStepNumbers(marks) {
    let free = 0;
    for (const [step, start, end] of marks) {
      const x = pixel(start);
      if (x < free || pixel(end) === x) continue;
      if (x > 0) chart.box("muted", LEFT + Math.floor(x), 2, 1, chart.top - 4);
      const width = chart.pen.measureText(step).width + 8;
      if (x === 0 && pixel(end) < width && start < origin + view.from) continue;
      chart.text(step, LEFT + x + 4, 9, "left");
      free = x + width;
    }
    if (marks.length) chart.text("step", LEFT - 11, 9, "right");
  }

  // The path runs along each rank while the job's end depends on that rank, and then to the next.
  function paintCriticalPath(height) {
    const rows = new Map(chart.groups.flatMap((group, row) => group.map((one) => [one.rank, row])));
    const lines = [[]];
    for (const [rank, start, end] of path) {
      if (end < origin + view.from || start > origin + view.from + view.span) continue;
      const y = chart.rowTop(rows.get(rank)) + height / 2;
      if (rows.has(rank)) lines.at(-1).push([LEFT + pixel(start), y], [LEFT + pixel(end), y]);
      else lines.push([]);
    }
    for (const [name, width] of [["card", 4], ["text", 1.5]]) {
      for (const points of lines) chart.line(points, name, width);
    }
  }

  function paint() {
    chart.beginRows(40, 20);
    const from = origin + view.from;
    const lane = hasCollectives && chart.rowHeight >= 7 ? Math.round(chart.barHeight / 4) : 0;
    const height = chart.barHeight - lane;
    const shown = chart.groups.map(shownRank);
    shown.forEach((one, row) => {
      const top = chart.rowTop(row);
      paintPhases(one, from, from + view.span, top, height);
      for (const times of lane ? one.collectives : []) {
        const x = times.map(pixel);
        COLLECTIVE_PARTS.forEach(([, name], i) => x[i + 1] > x[i] &&
          chart.box(name, LEFT + x[i], top + height + 1, x[i + 1] - x[i], lane - 1));
      }
      for (const [, start, end] of one.marks) {
        const x = Math.floor(pixel(start));
        if (x > 0 && pixel(end) - x > 12) chart.box("card", LEFT + x, top, 1, height);
      }
    });
    if (showsPath.checked) paintCriticalPath(height);
    paintStepNumbers(worst(shown, (one) => one.marks.length).marks);
    const seconds = [view.from / 1e6, (view.from + view.span) / 1e6];
    chart.timeAxis(...seconds);
    const ends = seconds.map((at) => moment(at, view.span / 1e8));
    range.textContent = `${ends.join(" to ")} (${duration(view.span / 1e6)})`;
    hint.textContent = [
      hasCollectives && (lane ? "The thin bar under each row shows its collectives, also where compute hides them."
        : "Choose 64 ranks or fewer to see each one's collectives."),
      data.timeline_stride > 1 && `To keep this page small, it has the timeline of one rank in ${
        data.timeline_stride}, and of those near a rank that a finding blames.`,
    ].filter(Boolean).join(" ");
  }

  function describe(group, x) {
    const one = shownRank(group);
    const at = origin + view.from + ((x - LEFT) / chart.plot) * view.span;
    const mark = one.marks.find(([, start, end]) => start <= at && at < end);
    const [start, arrival, end] = one.collectives.find((c) => c[0] <= at && at < c[2]) ?? [];
    const between = (a, b) => duration((b - a) / 1e6);
    const lines = [rankName(one), mark && `Step ${mark[0]}: ${between(mark[1], mark[2])}`];
    eachSegment(one, at, at, (a, b, phase) => lines.push(`${PHASES[phase][0]}: ${between(a, b)}`));
    return [...lines, end != null &&
      `Collective: ${between(start, arrival)} waiting, ${between(arrival, end)} transfer`];
  }

  return [
    note("Scroll to zoom and drag to pan, or use the keys + − ← → and 0." + (path.length
      ? " The line is the critical path: the chain of work that sets the job's pace." : "")),
    el("div.bar", button("Zoom in", () => view.zoom(0.5)), button("Zoom out", () => view.zoom(2)),
      button("Reset", () => view.reset()), range,
      path.length > 0 && el("label", showsPath, " Critical path"), rankPicker()),
    chart.canvas, legend([...PHASES.filter((_, i) => phases.has(i)), ...(hasCollectives ? COLLECTIVE_PARTS : [])]),
    chart.caption, hint,
  ];
}
