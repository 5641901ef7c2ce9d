// Builds elements and formats values. Strings always become text nodes, never markup.
import { clamp, namesHosts, namesRanks } from "./data.js";

export function el(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const child of children.flat()) {
    if (child?.constructor === Object) Object.assign(node, child);
    else if (child != null && child !== false) node.append(child);
  }
  return node;
}

export const note = (text) => el("p.note", text);
export const button = (label, onclick) => el("button", { onclick }, label);
export const select = (labels, onchange) =>
  el("select", { onchange }, labels.map((x) => el("option", x)));
const swatch = (colour) => el("i", { style: `background: var(--${colour})` });
export const legend = (items) =>
  el("div.bar.legend", items.map(([label, colour]) => el("span", swatch(colour), label)));

const numberFormat = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
export const count = (x) => numberFormat.format(x);
const rounded = (x) => count(Math.abs(x) < 100 ? +x.toPrecision(3) : Math.round(x));
// These two show a digit of a number that is above 0, however small it is.
const smallFormat = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
export const amount = (x) => (x < 0.1 ? smallFormat.format(x) : count(x));
export const peakShare = (share) => (share < 0.001 ? `${amount(100 * share)}%` : percent(share));
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
export const megabytes = (x) => (Math.abs(x) < 1 ? `${rounded(x * 1e3)} kB` : `${rounded(x)} MB`);
const PREFIXES = ["", "k", "M", "G", "T", "P", "E"];
export function flops(x) {
  const power = clamp(Math.floor(Math.log10(x) / 3), 0, PREFIXES.length - 1);
  return `${x < 1 ? amount(x) : rounded(x / 1000 ** power)} ${PREFIXES[power]}FLOP`;
}
export const flopRate = (x) => `${flops(x)}/s`;
export const rankName = (one) =>
  (namesRanks ? `Rank ${one.rank}${namesHosts ? ` on ${one.host}` : ""}` : "The job");
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
// What stands between backticks becomes code.
export const withCode = (text) => text.split("`").map((part, i) => (i % 2 ? el("code", part) : part));

// ["0–3", 8] for the numbers 0, 1, 2, 3 and 8.
export function rangesOf(numbers) {
  const runs = [];
  for (const number of numbers) {
    if (runs.at(-1)?.[1] === number - 1) runs.at(-1)[1] = number;
    else runs.push([number, number]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}–${last}`));
}

export const stepsName = (first, last) =>
  (first === last ? `step ${first}` : `steps ${first}–${last}`);

// As in the log, all times are in milliseconds.
export function duration(seconds) {
  const ms = Math.round(seconds * 1e7) / 1e4 || 0;
  return `${Math.abs(ms) < 1 ? smallFormat.format(ms) : rounded(ms)} ms`;
}

// A moment, with enough digits to tell it from one `resolution` seconds away.
export function moment(seconds, resolution) {
  const digits = clamp(Math.ceil(-Math.log10(resolution * 1e3) - 1e-9), 0, 9);
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  return `${(seconds * 1e3).toLocaleString("en", options)} ms`;
}
