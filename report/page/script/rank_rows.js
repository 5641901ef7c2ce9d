// Which ranks the charts show, and how they share rows when there are more ranks than pixels.
import { clamp, named, namesRanks, ranks, worst } from "./data.js";
import { button, el, note } from "./dom.js";
import { Chart, LEFT } from "./chart.js";

const ROWS_HEIGHT = 480;
const NEIGHBOURS = 16;
const choice = { ranks, focus: null, listeners: [] };

function chooseRanks(chosen, focus = null) {
  Object.assign(choice, { ranks: chosen, focus });
  for (const listener of choice.listeners) listener();
}

// A rank is late only compared with others, so its neighbours stay in view.
export function goToRank(one) {
  const first = clamp(ranks.indexOf(one) - NEIGHBOURS / 2, 0, ranks.length - NEIGHBOURS);
  chooseRanks(ranks.slice(first, first + NEIGHBOURS), one);
}

export function rankPicker() {
  if (ranks.length <= NEIGHBOURS) return null;
  const input = el("input", { size: 16, placeholder: "7, 0-31 or a host", onchange: choose });
  const all = button("All", () => chooseRanks(ranks));
  function choose() {
    const text = input.value.trim();
    const [, from, to] = text.match(/^(\d+)(?:\s*[-–]\s*(\d+))?$/) ?? [];
    const found = ranks.filter((one) =>
      from ? one.rank >= +from && one.rank <= +(to ?? from) : one.host.includes(text));
    input.setCustomValidity(found.length ? "" : "No rank or host matches.");
    if (!input.reportValidity()) return;
    if (from && !to) goToRank(found[0]);
    else chooseRanks(found);
  }
  all.disabled = true;
  choice.listeners.push(() => {
    all.disabled = choice.ranks.length === ranks.length;
    input.value = all.disabled ? "" : `${choice.ranks[0].rank}-${choice.ranks.at(-1).rank}`;
    input.setCustomValidity("");
  });
  return el("span.push", el("label", "Ranks ", input), " ", all);
}

// The rank that stands for a shared row: one that a finding names, or else the worst.
export function rowRank(group, badness) {
  const suspects = group.filter((one) => named.has(one.rank));
  return worst(suspects.length ? suspects : group, badness);
}

// A chart with a row for each chosen rank. `describe(group, x, y)` gets the row under the pointer.
export class RankChart extends Chart {
  constructor(label, paint, describe) {
    super(label, paint, (x, y) => this.groupAt(y) && describe(this.groupAt(y), x, y));
    this.caption = note("");
    choice.listeners.push(() => this.redraw());
    this.canvas.addEventListener("dblclick", ({ offsetY }) => {
      const group = this.groupAt(offsetY);
      if (group) goToRank(rowRank(group, (one) => one.lateness));
    });
  }

  beginRows(tallest, top = 6) {
    const shown = choice.ranks;
    // The ranks in a row are a power of two, so that rows tend to begin where hosts do.
    const share = 2 ** Math.max(0, Math.ceil(Math.log2(shown.length / (ROWS_HEIGHT / 3))));
    this.groups = [];
    for (let i = 0; i < shown.length; i += share) this.groups.push(shown.slice(i, i + share));
    this.top = top;
    this.rowHeight = Math.min(tallest, Math.floor(ROWS_HEIGHT / this.groups.length));
    this.barHeight = this.rowHeight - (this.rowHeight >= 20 ? 3 : this.rowHeight >= 7 ? 1 : 0);
    this.begin(this.rowTop(this.groups.length));
    this.caption.textContent = [
      namesRanks && shown.some((one) => named.has(one.rank)) && "▸ marks a rank that a finding names.",
      share > 1 && `Each row shows the worst of ${share} ranks.`,
      shown.length > NEIGHBOURS && "Double-click a row to go to its ranks.",
    ].filter(Boolean).join(" ");
    if (namesRanks) this.labelRows();
  }

  rowTop(row) { return this.top + row * this.rowHeight; }
  groupAt(y) { return this.groups?.[Math.floor((y - this.top) / this.rowHeight)]; }

  labelRows() {
    const taken = [];
    const prefix = ranks.at(-1).rank < 100 ? "rank " : "";
    const label = (row, one, name) => {
      const y = this.rowTop(row) + this.barHeight / 2;
      if (named.has(one.rank)) this.text("▸", LEFT - 2, y, "right", "alert");
      if (taken.some((other) => Math.abs(other - y) < 12)) return;
      taken.push(y);
      this.text(prefix + one.rank, LEFT - 11, y, "right", name);
    };
    // The labels that matter claim their room first.
    this.groups.forEach((group, row) => {
      if (group.includes(choice.focus)) this.box("tint", 0, this.rowTop(row), LEFT, this.barHeight);
      const suspect = group.find((one) => named.has(one.rank));
      if (suspect) label(row, suspect, "alert");
    });
    const stride = this.rowHeight >= 12 ? 1 : 2 ** Math.ceil(Math.log2(28 / this.rowHeight));
    this.groups.forEach((group, row) => row % stride || label(row, group[0], "muted"));
  }
}
