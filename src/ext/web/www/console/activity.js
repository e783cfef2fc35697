// The screen of what has run, and what that has cost.

import { api, pages } from "../api.js";
import { button, el, select } from "../dom.js";
import { address, count, day, parts, short, timeOfDay } from "../format.js";
import { titleOf } from "../sidebar.js";
import { chart } from "./chart.js";
import { badge, closing, frame, keepFresh, remark, row, section } from "./screen.js";

const PAGE = 50;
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
  all: ["All runs", () => true],
  unattended: ["Unattended", run => run.origin in ORIGINS],
  failed: ["Failed", run => run.status === "error"],
};

export const statusBadge = status => badge(...STATES[status]);
export const originOf = run =>
  parts(ORIGINS[run.origin] ?? titleOf(run.sessionKey), run.origin === "webhook" && run.job, run.person);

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
    const { items, next } = await pages("runs", wanted);
    const shown = items.filter(FILTERS[filter.value][1]);
    const rows = shown.flatMap((run, at) => {
      const [own, before] = [run, shown[at - 1]].map(other => other && day(other.acceptedAt));
      return [
        own !== before && row(own, own, text => el("h4", {}, [text])),
        row(run.runId, { run, origin: originOf(run) }, entry),
      ];
    });
    if (!shown.length)
      rows.push(remark(items.length ? `None among the last ${count(items.length, "run")}.` : "Nothing has run yet."));
    return [...rows, next && row("more", "", () => button("Earlier runs", "quiet", more))].filter(Boolean);
  });
  return { ...fresh, node: section("Runs", [filter], list) };
}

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
    const [usage, jobs] = await Promise.all([api(`usage?days=${days.value}`), api("jobs")]);
    const jobNames = Object.fromEntries(jobs.items.map(({ id, message }) => [id, message]));
    return [row("chart", { usage, measure: measure.value, by: by.value, jobNames }, chart)];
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
