// Memory over time, one line for each rank, and what holds it at its peak.
import { analysis, clamp, least, most, namesRanks, ranks, worst } from "./data.js";
import { count, duration, el, legend, megabytes, note, percent, rankName, select } from "./dom.js";
import { Chart, LEFT, roundStep, ticks } from "./chart.js";
import { table } from "./table.js";

const LINE_COLOURS = ["collection", "accent", "communication", "input", "compilation"];

const sizeText = (bytes) => megabytes(bytes / 1e6);

function holderTable(peak) {
  const rowsOf = (by, holders) => holders.map(({ name, file, line, bytes, ...rest }) => ({
    by, bytes, share: bytes / peak.bytes,
    name: name ?? `${file.split("/").at(-1)}:${line}, in ${rest.function}`,
    folder: file && file.slice(0, file.lastIndexOf("/") + 1),
  }));
  const rows = [
    ...rowsOf("line", peak.lines), ...rowsOf("layer", peak.layers), ...rowsOf("op", peak.ops)];
  return [
    note(`${peak.out_of_memory ? "Memory ran out at" : "The highest peak was"} ${sizeText(peak.bytes)}`
      + `${namesRanks ? ` on rank ${peak.rank}` : ""}${peak.step ? ` in step ${peak.step}` : ""}. `
      + (peak.older_bytes ? `Of that, ${sizeText(peak.older_bytes)} were allocated before the profiled steps. ` : "")
      + "Lines, layers and ops each divide the same memory, by where it was allocated."),
    table("holders", rows, [
      ["Holder", "name"], ["By", "by"], ["Size", "bytes", sizeText], ["Share", "share", percent],
      ...(rows.some((row) => row.folder) ? [["Folder", "folder"]] : []),
    ], "bytes"),
  ];
}

function peakHolders() {
  const peaks = analysis.memory ?? [];
  if (!peaks.length) return [];
  const shown = el("div", holderTable(peaks[0]));
  const choice = select(peaks.map((peak) => peak.allocator),
    () => shown.replaceChildren(...holderTable(peaks[choice.selectedIndex])));
  return [el("h3", "What holds it"), el("div.bar", el("label", "Holders of ", choice)), shown];
}

export const memory = () => [...memoryOverTime(), ...peakHolders()];

function memoryOverTime() {
  const all = ranks.flatMap((one) => one.memory.filter(({ points }) => points.length)
    .map(({ name, points }) => ({ one, name, points, growth: points.at(-1)[1] - points[0][1] })))
    .sort((a, b) => b.growth - a.growth);
  if (!all.length) return [];
  const chart = new Chart("Memory over time", paint, describe);
  const names = [...new Set(all.map((line) => line.name))];
  const picker = select(names, () => chart.redraw());
  const key = el("div");
  // The origin is the timeline's, so that the two axes can be compared.
  const origin = Math.min(least(all, (line) => line.points[0][0]),
    least(ranks, (one) => (one.segments.length ? one.start_us : Infinity)));
  const span = Math.max(1, most(all, (line) => line.points.at(-1)[0]) - origin);
  const x = (us) => LEFT + ((us - origin) / span) * (chart.plot - 2);
  let lines, y;
  const stroke = ({ points }, ...style) =>
    chart.line(points.map(([us, size]) => [x(us), y(size)]), ...style);

  function paint() {
    chart.begin(240);
    lines = all.filter((line) => line.name === names[picker.selectedIndex]);
    const lowest = least(lines, (line) => least(line.points, (point) => point[1]));
    const highest = most(lines, (line) => most(line.points, (point) => point[1]));
    const step = roundStep(Math.max(highest - lowest, highest / 50, 0.1) / 5);
    const [low, high] = [Math.floor(lowest / step) * step, (Math.floor(highest / step) + 1) * step];
    y = (size) => chart.bottom - ((size - low) / (high - low)) * (chart.bottom - 24);
    chart.valueAxis(ticks(low - step / 2, high + step / 2, step), y, (size) => count(size || 0));
    chart.text("MB", LEFT - 11, 7, "right");
    chart.timeAxis(0, span / 1e6);
    const top = lines.slice(0, LINE_COLOURS.length);
    const faint = clamp(8 / lines.length, 0.06, 0.4);
    for (const line of lines.slice(top.length)) stroke(line, "muted", 1, faint);
    for (let i = top.length - 1; i >= 0; i--) stroke(top[i], LINE_COLOURS[i], i ? 1.5 : 2.5);
    key.replaceChildren(legend(top.map(({ one, growth }, i) =>
      [`${namesRanks ? `Rank ${one.rank}` : "It"} ends ${!growth ? "where it began"
        : `${megabytes(Math.abs(growth))} ${growth < 0 ? "lower" : "higher"}`}`, LINE_COLOURS[i]])));
    if (lines.length > top.length) key.append(note("The ranks that grow most are in colour."));
  }

  function describe(atX, atY) {
    if (!lines) return null;
    const near = lines.map((line) => [line, worst(line.points, ([us]) => -Math.abs(x(us) - atX))]);
    const [line, [us, size]] = worst(near, ([, p]) => -Math.hypot(x(p[0]) - atX, y(p[1]) - atY));
    return [rankName(line.one), `${megabytes(size)} at ${duration((us - origin) / 1e6)}`];
  }

  return [el("div.bar", el("label", "Memory of ", picker)), chart.canvas, key];
}
