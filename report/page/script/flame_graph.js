// The sampled Python stacks of one rank, or of what it does and its peers do not.
import { analysis, data, namesRanks, ranks, summary } from "./data.js";
import { button, count, duration, el, legend, note, percent, plural, rankName, select }
  from "./dom.js";

const ROLES = ["Training thread", "Other threads", "Worker processes"];
const VIEWS = ["This rank", "What it does more than the others"];
const KINDS = {
  own: ["Your code", "flame-own"], library: ["Libraries", "flame-library"],
  state: ["Not running", "flame-state"],
};
// Narrower frames are left out until a caller is chosen.
const LEAST_SHARE = 0.002;

function readFrames({ lines, stacks }) {
  const frames = [{ caller: -1, label: "all", kind: "library" }];
  for (let i = 0; i < stacks.length; i += 2) {
    const [name, file, line, isOwn] = lines[stacks[i + 1]];
    frames.push({
      caller: frames.length - stacks[i],
      label: file ? `${name} (${file}:${line})` : name,
      kind: !file ? "state" : isOwn ? "own" : "library",
    });
  }
  return frames;
}

export function flameGraph() {
  const sampled = data.flames?.ranks ?? [];
  if (!sampled.length) return [];
  const frames = readFrames(data.flames);
  const byNumber = new Map(ranks.map((one) => [one.rank, one]));
  const rankOf = (entry) => byNumber.get(entry.rank);
  const reset = () => draw(null);
  const rank = select(sampled.map((entry) => rankName(rankOf(entry))), reset);
  const role = select(ROLES, reset);
  const view = select(VIEWS, reset);
  const folds = el("input", { type: "checkbox", checked: true, onchange: reset });
  const back = button("Show all", reset);
  const graph = el("div.flames");
  const caption = note("");

  // The view opens on the first finding that has a line.
  const finding = summary.findings.find((each) => each.source?.thread);
  rank.selectedIndex = Math.max(0, sampled.findIndex((entry) => entry.rank === finding?.rank));
  role.selectedIndex = Math.max(0, ["training", "thread", "worker"].indexOf(finding?.source.thread));
  view.disabled = sampled.length < 2;
  if (!view.disabled && finding?.rank != null) view.selectedIndex = 1;

  // Each frame's seconds in a step, with its callees, as a mean over the entries.
  function totalsOf(entries) {
    const totals = new Float64Array(frames.length);
    for (const { times } of entries) {
      for (let i = 0; i < times.length; i += 3) {
        if (times[i + 1] === role.selectedIndex) totals[times[i]] += times[i + 2] / 1e6 / entries.length;
      }
    }
    for (let i = frames.length - 1; i > 0; i--) totals[frames[i].caller] += totals[i];
    return totals;
  }

  // Time that has only moved between the frames below one line of the user's is no excess.
  function excessOf(own, usual) {
    const below = new Float64Array(frames.length);
    const excess = new Float64Array(frames.length);
    const holdsOwn = new Uint8Array(frames.length);
    for (let i = frames.length - 1; i >= 0; i--) {
      excess[i] = Math.max(own[i] - usual[i], holdsOwn[i] ? below[i] : 0);
      if (i === 0) break;
      below[frames[i].caller] += excess[i];
      if (holdsOwn[i] || frames[i].kind === "own") holdsOwn[frames[i].caller] = 1;
    }
    for (let i = 1; i < frames.length; i++) {
      const { caller } = frames[i];
      excess[i] *= Math.min(1, excess[caller] / below[caller] || 0);
    }
    return excess;
  }

  // With `folds`, a run of libraries' frames shows only its first, and equal neighbours merge.
  function treeOf(widths, own, usual) {
    const nodeOf = (frame, parent) => ({ ...frame, parent, width: 0, own: 0, usual: 0, children: new Map() });
    const nodes = [Object.assign(nodeOf(frames[0]), { width: widths[0], own: own[0], usual: usual[0] })];
    for (let i = 1; i < frames.length; i++) {
      const frame = frames[i];
      const parent = nodes[frame.caller];
      if (!widths[i] || !parent) continue;
      if (folds.checked && frame.kind === "library" && parent.kind === "library" && parent.parent) {
        nodes[i] = parent;
        continue;
      }
      if (!parent.children.has(frame.label)) parent.children.set(frame.label, nodeOf(frame, parent));
      const node = (nodes[i] = parent.children.get(frame.label));
      node.width += widths[i];
      node.own += own[i];
      node.usual += usual[i];
    }
    return nodes[0];
  }

  let root;
  const perStep = analysis.step_seconds > 0 ? " per step" : "";
  function box(node, whole, children) {
    const title = [node.label, `${duration(node.own)}${perStep}`,
      view.selectedIndex ? `${duration(node.usual)} on the other ranks` : `${percent(node.own / root.own)} of all`];
    return el("div.flame", { style: `width: ${(100 * node.width) / whole}%` },
      el(`button.${KINDS[node.kind][1]}`, { title: title.join("\n"), onclick: () => draw(node) },
        `${node.label} `, el("span", duration(node.width))),
      el("div", children));
  }
  const subtree = (node, whole, least) => box(node, whole, [...node.children.values()]
    .filter((child) => child.width >= least).sort((a, b) => b.width - a.width)
    .map((child) => subtree(child, node.width, least)));

  function draw(chosen) {
    const entry = sampled[rank.selectedIndex];
    if (!chosen) {
      const own = totalsOf([entry]);
      const usual = totalsOf(view.selectedIndex ? sampled.filter((each) => each !== entry) : []);
      root = treeOf(view.selectedIndex ? excessOf(own, usual) : own, own, usual);
    }
    const top = chosen ?? root;
    back.disabled = top === root;
    let shown = subtree(top, top.width, top.width * LEAST_SHARE);
    for (let node = top.parent; node; node = node.parent) shown = box(node, node.width, [shown]);
    graph.replaceChildren(root.width > 0 ? shown : note(view.selectedIndex
      ? "These threads do nothing that those of the other ranks do not." : "No such thread was seen at work."));
    const { stack_samples: taken, dropped_stack_samples: dropped } = rankOf(entry);
    caption.textContent = `This comes from ${plural(taken, "sample")} of Python's stack`
      + `${dropped ? `; ${count(dropped)} more were dropped` : ""}. `
      + "Each function stands above those that it calls. Click one to widen it. The times of several "
      + "threads are added up, and only the training thread's idle time is counted.";
  }

  reset();
  return [
    el("div.bar", namesRanks && el("label", "Rank ", rank), el("label", "Threads ", role),
      sampled.length > 1 && el("label", "Show ", view),
      el("label", folds, " Fold libraries"), el("span.push", back)),
    graph, legend(Object.values(KINDS)), caption,
  ];
}
