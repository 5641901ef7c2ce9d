// Time by layer, op, kernel and product, and the details of the capture.
import { analysis, data, namesHosts, namesRanks, ranks, summary } from "./data.js";
import { amount, count, duration, el, flopRate, flops, megabytes, note, peakShare, rangesOf }
  from "./dom.js";
import { table } from "./table.js";

const PER_STEP = analysis.step_seconds > 0 ? "Figures are for an average step. " : "";

export function timeTable(what) {
  const rows = analysis[what];
  if (!rows.length) return [];
  const passes = rows.some((row) => row.backward_seconds);
  const columns = [
    ["Name", "name"], ["Device", "device"], ["Thread", "thread"],
    ["Calls", "calls", amount],
    passes && ["Forward", "forward_seconds", duration],
    passes && ["Backward", "backward_seconds", duration],
    ["Self", "self_seconds", duration], ["Total", "total_seconds", duration],
    ...(rows.some((row) => row.flops) ? [
      ["FLOPs", "flops", flops], ["Rate", "flops_per_second", flopRate],
    ] : []),
    ...(ranks.length > 1 ? [
      ["Least", "least_seconds", duration], ["Most", "most_seconds", duration],
      ["Slowest rank", "slowest_rank", String],
    ] : []),
  ];
  return [
    note(`${PER_STEP}Total includes all that runs inside a row, and Self leaves out what has its own row.` + (ranks.length > 1
      ? " Least and Most are the Self times of the quickest and the slowest rank."
      : "")),
    table(what, rows, columns, "self_seconds"),
  ];
}

export function products() {
  const rows = analysis.products.map((row) => ({ ...row, name: row.layer ?? row.op }));
  if (!rows.length) return [];
  return [
    note(`${PER_STEP}Each row is one shape of matrix product, convolution or attention.`),
    table("products", rows, [
      ["Shape", "shape"], ["Type", "type"], ["Device", "device"], ["Calls", "calls", amount],
      ["Time", "seconds", duration], ["FLOPs", "flops", flops],
      ["Rate", "flops_per_second", flopRate],
      rows.some((row) => row.share_of_peak) && ["Of peak", "share_of_peak", peakShare],
      ["Longest in", "name"],
    ], "seconds"),
  ];
}

// "0–3, 8" for a group, and "0 → 1" for a send.
const ranksName = ({ op, ranks: members }) =>
  (op === "send" && members.length === 2 ? members.join(" → ") : rangesOf(members).join(", "));

export function collectives() {
  const rows = analysis.collectives.map((row) => ({ ...row, members: ranksName(row) }));
  if (!rows.length) return [];
  const size = (bytes) => (bytes < 1e3 ? `${count(bytes)} B` : megabytes(bytes / 1e6));
  return [
    note(`${PER_STEP}A call waits until the last member of its group has arrived, and then transfers its data. `
      + "Both can overlap with compute."),
    table("collectives", rows, [
      ["Op", "op"], namesRanks && ["Ranks", "members"], ["Group", "group"], ["Size of each", "bytes", size],
      ["Calls", "calls", amount], ["Waiting", "waiting_seconds", duration],
      ["Transfer", "transfer_seconds", duration],
      ["Bus bandwidth", "bus_bytes_per_second", (rate) => `${size(rate)}/s`],
      namesRanks && ["Waited for most", "last_rank", (rank) => `rank ${rank}`],
    ], "waiting_seconds"),
  ];
}

export function details() {
  const nanoseconds = (ns) => duration(ns / 1e9);
  const clocks = summary.hosts.map(({ name, clock }) => ({ host: name, ...clock }));
  return [
    note(["This page is of the run ", el("code", data.run), "."]),
    summary.ranks.length > 0 && table("ranks", summary.ranks, [
      namesRanks && ["Rank", "rank", String], namesHosts && ["Host", "host"],
      ["Framework", "framework"], ["Capture path", "capture_path"], ["Steps", "steps", count],
      ["Average step", "mean_step_seconds", duration], ["Events", "events", count],
      ["Lost events", "lost_events", count],
    ], summary.ranks.some((one) => one.lost_events) ? "lost_events" : null),
    ...(namesHosts && clocks.some((clock) => clock.method) ? [
      el("h3", "Clocks"),
      table("hosts", clocks, [
        ["Host", "host"], ["Method", "method"], ["Offset", "offset_ns", nanoseconds],
        ["Drift", "drift_ppm", (ppm) => `${count(ppm)} ppm`],
        ["Error bound", "error_bound_ns", nanoseconds],
      ]),
    ] : []),
  ];
}
