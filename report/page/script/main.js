// Fills in the sections, and removes those that have nothing to show.
import { el } from "./dom.js";
import { tooltip } from "./chart.js";
import { gapList, noteList } from "./gaps.js";
import { heading } from "./heading.js";
import { findings, overview } from "./verdict.js";
import { heatMap } from "./heat_map.js";
import { breakdown } from "./breakdown.js";
import { timeline } from "./timeline.js";
import { memory } from "./memory.js";
import { flameGraph } from "./flame_graph.js";
import { wholeJob } from "./whole_job.js";
import { collectives, details, products, timeTable } from "./table_sections.js";

const SECTIONS = {
  heading, findings, overview, gaps: gapList, notes: noteList, "heat-map": heatMap, breakdown,
  timeline, memory, "whole-job": wholeJob, python: flameGraph, collectives, layers: timeTable,
  ops: timeTable, kernels: timeTable, products, details,
};

function contentOf(id) {
  try {
    return SECTIONS[id](id).filter(Boolean);
  } catch (error) {
    // One broken section should not cost the reader the others.
    console.error(error);
    return [el("p.alert", `This section could not be drawn: ${error.message}`)];
  }
}

addEventListener("scroll", () => (tooltip.hidden = true));
for (const section of document.querySelectorAll("header, section")) {
  const name = section.getAttribute("aria-label") ?? section.querySelector("h2")?.textContent;
  const content = contentOf(section.id);
  if (!content.length) section.remove();
  else if (name) document.querySelector("nav").append(el("a", { href: `#${section.id}` }, name));
  section.append(...content);
}
