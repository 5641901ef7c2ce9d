// One measure for every rank and step.
import { analysis, clamp, data, least, most, ranks, sum, summary } from "./data.js";
import { duration, el, note, rankName, select, stepsName } from "./dom.js";
import { colour, LEFT, roundStep } from "./chart.js";
import { gridChart } from "./grid.js";
import { RankChart, rankPicker } from "./rank_rows.js";

const MEASURES = [
  ["Keeping others waiting", "late_ms"], ["Step time", "step_ms"], ["Input", "input_ms"],
  ["Compute", "compute_ms"], ["Communication", "communication_ms"],
  ["Python", "python_ms"], ["Idle", "idle_ms"],
];

function rampShades(length) {
  const stops = colour("ramp").split(" ")
    .map((hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16)));
  return Array.from({ length }, (_, shade) => {
    const at = (shade / (length - 1)) * (stops.length - 1);
    const i = Math.min(Math.floor(at), stops.length - 2);
    return `rgb(${stops[i].map((x, c) => Math.round(x + (stops[i + 1][c] - x) * (at - i)))})`;
  });
}

export function heatMap() {
  const { columns } = data;
  const measures = MEASURES.filter(([, key]) => ranks.some((r) => r[key]?.some((x) => x > 0)));
  if (!columns.length || !measures.length) return [];
  const chart = new RankChart("Heat map of ranks and steps", paint, describe);
  const picker = select(measures.map(([label]) => label), () => chart.redraw());
  const anyLate = ranks.some((one) => one.late_ms?.some((x) => x > 0));
  // No stage of a pipeline is late, but one may have too much to compute.
  const usual = MEASURES[analysis.grid_rows === "stage" ? 3 : 1];
  const hasStraggler = summary.findings.some(({ kind }) => kind.endsWith("straggler"));
  picker.selectedIndex = anyLate && (hasStraggler || usual === MEASURES[1]) ? 0
    : Math.max(0, measures.indexOf(usual));
  let shadeOf = () => null;
  const meanOf = (one) => {
    const values = (one[measures[picker.selectedIndex][1]] ?? []).filter((x) => x != null);
    return values.length ? sum(values) / values.length : null;
  };
  const grid = gridChart((one) => shadeOf(meanOf(one)), (one) => meanOf(one) != null &&
    `${measures[picker.selectedIndex][0]}, on average: ${duration(meanOf(one) / 1e3)}`);
  const [ramp, scale] = [el("div"), el("div")];
  let share, cells; // Columns in a cell, and cells in a row.
  const edge = (cell) => LEFT + Math.round((cell * chart.plot) / cells);

  // The highest value in a cell, so that one slow step of one rank is never averaged away.
  function peak(group, cell, key) {
    let found = null;
    for (const one of group) {
      for (let column = cell * share; column < (cell + 1) * share; column++) {
        const value = one[key]?.[column];
        if (value != null && !(found?.value >= value)) found = { one, column, value };
      }
    }
    return found;
  }

  function paint() {
    const key = measures[picker.selectedIndex][1];
    chart.beginRows(28);
    share = Math.ceil(columns.length / (chart.plot / 2));
    cells = Math.ceil(columns.length / share);
    // All ranks set the scale, so a colour keeps its meaning when fewer are shown.
    const lowest = least(ranks, (one) => least(one[key] ?? [], (x) => x ?? Infinity));
    const low = key === "late_ms" ? 0 : lowest;
    const highest = most(ranks, (one) => most(one[key] ?? [], (x) => x ?? 0));
    // A least range keeps plain noise from looking hot. Whole steps have the most of it.
    const leastShare = key === "step_ms" ? 1 : 0.1;
    const range = Math.max(highest - low, leastShare * 1e3 * (analysis.step_seconds ?? 0), 1e-3);
    const shades = rampShades(64);
    // The square root keeps a steady straggler visible beside one huge outlier.
    shadeOf = (value) => (value == null ? null
      : shades[Math.round(Math.sqrt(clamp((value - low) / range, 0, 1)) * 63)]);
    grid?.redraw();
    const gap = chart.plot / cells >= 12 && chart.rowHeight >= 7 ? 1 : 0;
    chart.groups.forEach((group, row) => {
      for (let cell = 0; cell < cells; cell++) {
        const found = peak(group, cell, key);
        if (!found) continue;
        chart.pen.fillStyle = shadeOf(found.value);
        const width = edge(cell + 1) - edge(cell) - gap;
        chart.pen.fillRect(edge(cell), chart.rowTop(row), width, chart.rowHeight - gap);
      }
    });
    const stride = Math.max(1, roundStep((cells * 56) / chart.plot));
    for (let cell = 0; cell < cells; cell += stride) {
      chart.tick(columns[cell * share][0], (edge(cell) + edge(cell + 1)) / 2);
    }
    chart.text("step", LEFT - 20, chart.bottom + 15, "right");
    ramp.style.background = `linear-gradient(to right, ${shades})`;
    const labels = [0, 0.25, 1].map((at) => el("span", duration((low + at * range) / 1e3)));
    scale.replaceChildren(...labels);
  }

  function describe(group, x) {
    const cell = Math.floor(((x - LEFT) / chart.plot) * cells);
    const { one, column } = peak(group, cell, measures[picker.selectedIndex][1]) ?? {};
    if (!one) return ["Not recorded"];
    return [`${rankName(one)}, ${stepsName(...columns[column])}`, ...measures.map(([label, key]) =>
      one[key]?.[column] != null && `${label}: ${duration(one[key][column] / 1e3)}`)];
  }

  return [
    note(ranks.length > 1
      ? "Each cell is one step of one rank. A slow rank shows as a row, and a slow step as a column."
      : "Each cell is one step, so a slow step stands out by its colour."),
    el("div.bar", el("label", "Measure ", picker), el("div.ramp", ramp, scale), rankPicker()),
    chart.canvas, chart.caption,
    ...(grid ? [
      el("h3", "The job's grid"),
      note(`This is each rank's average, with a row for each ${analysis.grid_rows === "stage"
        ? "stage of the pipeline" : "innermost group"}. A slow ${analysis.grid_rows} shows as a row.`),
      grid.canvas,
    ] : []),
  ];
}
