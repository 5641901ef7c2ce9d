// The findings, with the top one as the page's answer, and where a step's time goes.
import { analysis, data, ranks, stepParts, sum, summary } from "./data.js";
import {
  button, duration, el, flopRate, flops, legend, megabytes, note, peakShare, percent, withCode,
} from "./dom.js";
import { gaps } from "./gaps.js";
import { goToRank } from "./rank_rows.js";

const figure = (value, label, kind = "") =>
  el("div", el(`span.figure${kind}`, value), el("span.note", label));

export function overview() {
  if (!analysis.breakdown) return [];
  const timed = analysis.step_seconds > 0;
  const parts = stepParts(analysis.breakdown).filter((part) => part[2] >= 5e-8);
  const total = sum(parts.map((part) => part[2]));
  return [
    el("div.figures",
      timed ? figure(duration(analysis.step_seconds), "per step, on average")
        : figure(duration(total), "recorded"),
      ...[["evaluation_seconds", "evaluation"], ["checkpoint_seconds", "checkpoints"]]
        .filter(([key]) => analysis.breakdown[key])
        .map(([key, name]) => figure(`+${duration(analysis.breakdown[key])}`, `per step for ${name}`)),
      timed && analysis.flops_per_step != null && figure(flops(analysis.flops_per_step),
        `of matrix products per step${ranks.length > 1 ? " and rank" : ""}`),
      analysis.model_flops_utilisation != null
        && figure(peakShare(analysis.model_flops_utilisation),
          `of the GPU's peak speed of ${flopRate(analysis.peak_flops_per_second)}`)),
    el("div.split", parts.map(([title, name, seconds]) =>
      el("div", { title, style: `flex: ${(100 * seconds) / total}; background: var(--${name})` }))),
    legend(parts.map(([label, name, seconds]) =>
      [[`${label} `, el("b", duration(seconds)), ` (${percent(seconds / total)})`], name])),
    analysis.no_utilisation && note(`${analysis.flops_per_step == null ? "FLOPs are not counted"
      : "The FLOPs cannot be compared with the GPU's peak speed"}, because ${analysis.no_utilisation}.`),
  ];
}

function figuresOf(finding, share) {
  const { seconds_lost_per_step: seconds, bytes_per_step: bytes, predicted, source } = finding;
  const after = analysis.step_seconds - seconds;
  return el("div.figures",
    bytes > 0 && figure(`+${megabytes(bytes / 1e6)}`, "of memory per step", ".alert"),
    seconds > 0 && figure(duration(seconds),
      `${predicted ? "to save" : "lost"} per step (${percent(share)} of the time)`, ".alert"),
    predicted && figure(`${duration(analysis.step_seconds)} → ${duration(after)}`, "a step, now and once fixed"),
    source && figure(el("code", { title: source.file }, `${source.file.split("/").at(-1)}:${source.line}`),
      source.function ? `the line to look at, in ${source.function}` : "the line to look at"));
}

function findingCard(finding, index) {
  const one = finding.ranks.length < ranks.length
    && ranks.find(({ rank }) => rank === (finding.rank ?? finding.ranks[0]));
  const showRank = () => {
    goToRank(one);
    const memory = finding.kind.includes("memory") && document.getElementById("memory");
    (memory || document.querySelector("#heat-map, #details")).scrollIntoView();
  };
  const { length } = summary.findings;
  return el(index ? "article" : "article.answer",
    el("p.kicker", index ? `Finding ${index + 1} of ${length}` : length > 1 ? `Top finding of ${length}` : "Finding"),
    el("h2", withCode(finding.text)),
    figuresOf(finding, data.verdict.shares[index]),
    el("dl",
      el("dt", "Evidence"), el("dd", withCode([finding.where, finding.evidence].filter(Boolean).join(" "))),
      el("dt", "What to do"), el("dd", withCode(finding.advice), " ",
        one && button(`Show rank ${one.rank}`, showRank))));
}

// Finding nothing is good news only as far as there was something to look at.
function noFindings() {
  const [title, text] = !ranks.length ? ["Nothing was recorded.", "The section on what is missing says why."]
    : !analysis.breakdown ? ["This run cannot tell why the job is slow.", data.verdict.split]
    : !(analysis.step_seconds > 0) ? ["This run has no steps to judge.",
      "Findings need steps, which tfprof-agent marks. The sections below still show where the time goes."]
    : gaps.length ? ["Nothing stands out in what could be checked.",
      "The section on what is missing says what this run could not show."]
    : ["Nothing stands out as slowing this job down.",
      "To make it faster still, start with the lines, layers and ops that take longest."];
  return el("article.answer.none", el("p.kicker", "No findings"), el("h2", title), el("p", text));
}

export function findings() {
  if (!summary.findings.length) return [noFindings()];
  const predicts = summary.findings.some((finding) => finding.predicted);
  return [
    ...summary.findings.map(findingCard),
    analysis.no_prediction && note(`No saving is predicted, because ${analysis.no_prediction}.`),
    predicts && analysis.replay_error != null && note("Savings are predicted by simulating the recorded steps. "
      + `With nothing changed, that simulation is within ${percent(Math.max(analysis.replay_error, 0.001))} of the measured step time.`),
  ];
}
