// The screen of what has run, and what that has cost.

import { api, pages } from "../api.js";
import { button, el, select } from "../dom.js";
import { address, count, day, parts, short, timeOfDay } from "../format.js";
import { learnTitles, personName, wordsOf } from "../names.js";
import { titleOf } from "../sidebar.js";
import { chart } from "./chart.js";
import { badge, closing, frame, keepFresh, remark, row, section } from "./screen.js";

const PAGE = 50;
const JOB_ID = /^[\da-f]{6}$/;
const ORIGINS = {
  job: "Job",
  heartbeat: "Heartbeat",
  webhook: "Webhook",
  subagent: "Sub-agent",
  notes: "Taking notes",
  report: "Background work",
};
const STATES = {
  ok: ["Done", "ok"],
  error: ["Failed", "failed"],
  aborted: ["Stopped", ""],
  running: ["Running", "warning"],
  queued: ["Queued", ""],
};
const FILTERS = {
  all: ["All runs", null],
  unattended: ["Unattended", run => run.origin in ORIGINS],
  failed: ["Failed", run => run.status === "error"],
};

export const statusBadge = status => badge(...STATES[status]);
export const originOf = run =>
  parts(
    ORIGINS[run.origin] ?? titleOf(run.sessionKey),
    run.origin === "webhook" && run.job,
    run.person && personName(run.person),
  );

function entry({ run, origin }) {
  const { runId, acceptedAt, message, status, reply, error, model, usage, tools } = run;
  const tokens = usage.input + usage.output;
  return el("a", { className: "entry run", href: address({ view: "trace", run: runId }) }, [
    el("span", { className: "row heading" }, [el("span", { dir: "auto" }, [message]), statusBadge(status)]),
    (error || reply) && el("q", { className: error ? "error" : "", dir: "auto" }, [error?.message ?? reply]),
    el("small", {}, [
      parts(
        timeOfDay(acceptedAt),
        origin,
        model,
        tools > 0 && count(tools, "step"),
        tokens > 0 && `${short(tokens)} tokens`,
      ),
    ]),
  ]);
}

function watchRuns() {
  let wanted = PAGE;
  const list = el("div", { className: "card list" });
  const filter = select(
    "Which runs",
    Object.entries(FILTERS).map(([name, [label]]) => [name, label]),
    "all",
    () => fresh.refresh(),
  );
  const more = () => {
    wanted += 4 * PAGE;
    return fresh.refresh();
  };
  const fresh = keepFresh(list, async () => {
    const { items: shown, next } = await pages("runs", wanted, {}, FILTERS[filter.value][1]);
    await learnTitles(shown.filter(run => !(run.origin in ORIGINS)).map(run => run.sessionKey));
    const rows = shown.flatMap((run, at) => {
      const [own, before] = [run, shown[at - 1]].map(other => other && day(other.acceptedAt));
      return [
        own !== before && row(own, own, text => el("h4", {}, [text])),
        row(run.runId, { run, origin: originOf(run) }, entry),
      ];
    });
    if (!shown.length)
      rows.push(remark(filter.value === "all" ? "Nothing has run yet." : "None of the runs that are kept."));
    return [...rows, next && row("more", "", () => button("Earlier runs", "quiet", more))].filter(Boolean);
  });
  return { ...fresh, node: section("Runs", [filter], list) };
}

// A deleted job is known by its runs, for as long as those are kept.
async function jobNames(usage) {
  const names = Object.fromEntries((await api("jobs")).items.map(job => [job.id, wordsOf(job)]));
  const deleted = usage.byJob.map(({ name }) => name).filter(name => JOB_ID.test(name) && !Object.hasOwn(names, name));
  const runs = deleted.length ? (await pages("runs", Infinity, {}, run => deleted.includes(run.job))).items : [];
  for (const id of deleted) {
    const message = runs.find(run => run.job === id && run.origin === "job")?.message;
    names[id] = message ? `${message} (deleted)` : "A deleted job";
  }
  return { heartbeat: ORIGINS.heartbeat, notes: ORIGINS.notes, subagent: ORIGINS.subagent, ...names };
}

const NAMES = {
  model: () => ({}),
  job: jobNames,
  person: usage =>
    Object.fromEntries(usage.byPerson.filter(({ name }) => name).map(({ name }) => [name, personName(name)])),
};

function watchUsage() {
  const figure = el("div");
  const choice = (label, options, value) => select(label, options, value, () => fresh.refresh());
  const measure = choice(
    "Measure",
    [
      ["tokens", "Tokens"],
      ["cost", "Cost"],
    ],
    "tokens",
  );
  const by = choice(
    "Divided by",
    [
      ["model", "by model"],
      ["job", "by job"],
      ["person", "by person"],
    ],
    "model",
  );
  const days = choice(
    "Period",
    [
      ["7", "7 days"],
      ["30", "30 days"],
      ["90", "90 days"],
    ],
    "30",
  );
  const fresh = keepFresh(figure, async () => {
    const [usage, group] = [await api(`usage?days=${days.value}`), by.value];
    return [row("chart", { usage, measure: measure.value, by: group, names: await NAMES[group](usage) }, chart)];
  });
  return { ...fresh, node: section("Usage", [el("div", { className: "row" }, [measure, by, days])], figure) };
}

export function openActivity() {
  const both = [watchUsage(), watchRuns()];
  frame(
    "Activity",
    [],
    both.map(({ node }) => node),
  );
  return closing(...both);
}
