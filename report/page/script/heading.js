// Which run this is, and how far it can be trusted.
import { data, namesHosts, namesRanks, ranks, summary } from "./data.js";
import { capitalised, el, note, plural, stepsName } from "./dom.js";
import { gaps } from "./gaps.js";

// The outermost module of the user's own that was sampled. Callers come first in the list.
function scriptName() {
  const { lines = [], stacks = [] } = data.flames ?? {};
  for (let i = 1; i < stacks.length; i += 2) {
    const [name, file, , isOwn] = lines[stacks[i]];
    if (isOwn && name === "<module>" && file.endsWith(".py")) return file.split("/").at(-1);
  }
  return null;
}

// A job that no scheduler has named has a random name, which tells a reader nothing.
function jobName() {
  const [, scheduler, id] = summary.job?.match(/^(slurm|lsf)-(.+)/) ?? [];
  return scheduler && `${scheduler === "lsf" ? "LSF" : "Slurm"} job ${id}`;
}

function status() {
  if (!gaps.length) return el("span.status.whole", "Complete: nothing lost, all checks made");
  const isLoss = gaps.some((gap) => gap.isLoss);
  return el(isLoss ? "a.status.alert" : "a.status", { href: "#gaps" },
    `${isLoss ? "Incomplete" : "Limited"}: ${gaps.map((gap) => gap.name).join(", ")}`);
}

export function heading() {
  const { steps, trainer_steps: trainer, part, time_origin_unix_ns: origin } = summary;
  const subject = scriptName() ?? jobName();
  const what = steps?.last ? stepsName(steps.first, steps.last) : "profile";
  const title = capitalised(subject ? `${what} of ${subject}` : steps?.last ? `profile of ${what}` : what);
  document.title = `${title} · tfprof`;
  const hosts = new Set(ranks.map((one) => one.host)).size;
  const facts = [
    subject !== jobName() && jobName(),
    namesRanks && plural(ranks.length, "rank") + (namesHosts ? ` on ${plural(hosts, "host")}` : ""),
    trainer && `the trainer's ${stepsName(trainer.first, trainer.last)}`,
    part && `part ${part.number} of ${part.count}`,
    origin > 0 && new Date(origin / 1e6).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" }),
  ];
  return [el("div", el("h1", title), note(facts.filter(Boolean).join(" · "))), status()];
}
