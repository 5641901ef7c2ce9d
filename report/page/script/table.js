// A table that sorts, filters and pages.
import { button, count, el } from "./dom.js";

const PAGE_ROWS = 12;

// A column is [heading, key, format]. A column with a format holds numbers. A column that is
// false, or that has no value in any row, is left out.
export function table(what, rows, candidates, sortKey = null) {
  const columns = candidates.filter((column) => column && rows.some((row) => (row[column[1]] ?? "") !== ""));
  let descending = true;
  let first = 0;
  const body = el("tbody");
  const status = el("span.note.push");
  const filter = el("input", {
    type: "search", placeholder: `Filter ${what}`, ariaLabel: `Filter ${what}`,
    oninput: () => show(0),
  });
  const previous = button("Previous", () => show(first - PAGE_ROWS));
  const next = button("Next", () => show(first + PAGE_ROWS));
  const headings = columns.map(([heading, key, format]) => {
    const onclick = () => {
      descending = key === sortKey ? !descending : Boolean(format);
      sortKey = key;
      show(0);
    };
    return el(format ? "th.number" : "th", { onclick }, el("button", heading));
  });
  const texts = (row) =>
    columns.map(([, key, format = String]) => (row[key] == null ? "–" : format(row[key])));
  const collator = new Intl.Collator("en", { numeric: true });

  function compare({ [sortKey]: a }, { [sortKey]: b }) {
    if (a == null || b == null) return (a == null) - (b == null);
    return (typeof a === "string" ? collator.compare(a, b) : a - b) * (descending ? -1 : 1);
  }

  function cell(text, i) {
    const [, key, format] = columns[i];
    if (format) return el("td.number", text);
    // A long name is cut to one line, and opens in full when it has the focus.
    return key === "name" ? el("td.name", { title: text, tabIndex: 0 }, text)
      : el("td", { title: text }, text);
  }

  function show(from) {
    first = from;
    const words = filter.value.toLowerCase().split(/\s+/);
    const searched = columns.filter(([, key, format]) => !format || key === "rank");
    const found = rows.filter((row) => {
      const text = searched.map(([, key]) => row[key]).join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    }).sort(compare);
    const page = found.slice(first, first + PAGE_ROWS);
    body.replaceChildren(...page.map((row) => el("tr", texts(row).map(cell))));
    headings.forEach((heading, i) => {
      const order = descending ? "descending" : "ascending";
      heading.ariaSort = columns[i][1] === sortKey ? order : null;
    });
    status.textContent = found.length
      ? `${first + 1}–${first + page.length} of ${count(found.length)}` : "Nothing matches.";
    previous.disabled = first === 0;
    next.disabled = first + PAGE_ROWS >= found.length;
  }

  show(0);
  return el("div",
    rows.length > PAGE_ROWS && el("div.bar", filter, status, previous, next),
    el("div.scroll", el("table", el("thead", el("tr", headings)), body)));
}
