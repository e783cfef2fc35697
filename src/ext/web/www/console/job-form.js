// Adding and changing a job, and describing its settings in words.

import { api, user } from "../api.js";
import { dialog, el, field, fold, select } from "../dom.js";
import { count, timeOfDay } from "../format.js";
import { listedSessions, titleOf } from "../sidebar.js";

const DAYS = new Map([
  ["*", "Every day"],
  ["1-5", "Monday to Friday"],
  ["0,6", "At weekends"],
  ["1", "On Mondays"],
  ["2", "On Tuesdays"],
  ["3", "On Wednesdays"],
  ["4", "On Thursdays"],
  ["5", "On Fridays"],
  ["6", "On Saturdays"],
  ["0", "On Sundays"],
]);
const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
  ["second", 1000],
];
const KINDS = [
  ["daily", "At a time of day"],
  ["every", "At an interval"],
  ["at", "Once"],
  ["cron", "By a cron expression"],
];
const WORK = [
  ["message", "A task for the assistant"],
  ["text", "A reminder, sent as it is"],
  ["run", "A command, run outside the sandbox"],
];
const JOBS_CHAT = "web:jobs";

const workOf = job => WORK.find(([name]) => job?.[name])?.[0] ?? "message";

export const wordsOf = job => job?.[workOf(job)] ?? "";

// The days and the time of an expression that has no more than those.
function daily(cron) {
  const [, minute, hour, days] = cron?.match(/^(\d+) (\d+) \* \* (\S+)$/) ?? [];
  return DAYS.has(days) ? { days, at: new Date(2000, 0, 1, hour, minute) } : null;
}

export function scheduleInWords({ cron, everyMs, tz }) {
  if (everyMs) {
    const [unit, ms] = UNITS.find(([, own]) => everyMs % own === 0) ?? UNITS.at(-1);
    return `Every ${everyMs === ms ? unit : count(everyMs / ms, unit)}`;
  }
  if (!cron) return "Once";
  const simple = daily(cron);
  return (simple ? `${DAYS.get(simple.days)} at ${timeOfDay(simple.at)}` : `cron ${cron}`) + (tz ? ` (${tz})` : "");
}

export function targetInWords(to) {
  if (!to) return "writes only to the log";
  if (to.endsWith(`:${JOBS_CHAT}`)) return "to the chat for jobs";
  return to.startsWith("session:") ? `to “${titleOf(to.slice("session:".length))}”` : `to ${to}`;
}

const localInput = at => new Date(at - new Date(at).getTimezoneOffset() * 60_000).toISOString().slice(0, 16);

function scheduleFields(job) {
  const simple = daily(job?.cron);
  const first = !job || simple ? "daily" : job.cron ? "cron" : job.everyMs ? "every" : "at";
  const days = select("Days", [...DAYS], simple?.days ?? "*");
  const clock = el("input", {
    type: "time",
    name: "time",
    required: true,
    value: simple ? localInput(simple.at).slice(11) : "08:00",
  });
  const every = el("input", { name: "every", required: true, value: job?.everyMs ? job.schedule.split(" ")[1] : "1h" });
  const at = el("input", {
    type: "datetime-local",
    name: "at",
    required: true,
    value: localInput(job?.nextAt ?? Date.now() + 3_600_000),
  });
  const cron = el("input", { name: "cron", required: true, value: job?.cron ?? "0 8 * * *" });
  const groups = {
    daily: [field("Days", days), field("Time", clock)],
    every: [field("Interval", every, "Such as 90s, 30m, 6h or 1d.")],
    at: [field("Date and time", at)],
    cron: [field("Expression", cron, "Minute, hour, day of the month, month and weekday.")],
  };
  const chosen = el("div", { className: "pair" }, groups[first]);
  const kind = select("When", KINDS, first, () => chosen.replaceChildren(...groups[kind.value]));
  const terms = {
    daily: () => ({ cron: `${clock.value.split(":").map(Number).reverse().join(" ")} * * ${days.value}` }),
    every: () => ({ every: every.value }),
    at: () => ({ at: new Date(at.value).toISOString() }),
    cron: () => ({ cron: cron.value }),
  };
  return { nodes: [field("When", kind), chosen], read: () => terms[kind.value]() };
}

function targets(job) {
  const here = `session:agent:${user.agents[0]?.id}:${JOBS_CHAT}`;
  const all = [
    job ? (job.to ?? "") : (user.ownersChat ?? here),
    user.ownersChat ?? here,
    here,
    ...listedSessions().map(({ key }) => `session:${key}`),
  ];
  return [...new Set(all)].map(to => [to, targetInWords(to).replace(/^to /, "")]);
}

// A time of day is meant where the user is, which need not be where the server is.
const ownZone = () =>
  user.utcOffsetSeconds === -60 * new Date().getTimezoneOffset()
    ? ""
    : Intl.DateTimeFormat().resolvedOptions().timeZone;

export function editJob(job, done) {
  const text = (name, value) => el("input", { name, value: value ?? "" });
  const tick = (name, checked) => el("input", { type: "checkbox", name, checked: Boolean(checked) });
  const schedule = scheduleFields(job);
  const words = el("textarea", { name: "message", required: true, rows: 3, dir: "auto", value: wordsOf(job) });
  const work = select("Kind", WORK, workOf(job));
  const inputs = {
    to: select("Deliver to", targets(job)),
    agentId: select(
      "Agent",
      [...new Set([job?.agentId ?? [], user.agents.map(({ id }) => id)].flat())].map(id => [id, id]),
    ),
    tz: text("tz", job ? job.tz : ownZone()),
    model: text("model", job?.model),
    check: text("check", job?.check),
    onChange: tick("onChange", job?.onChange),
    once: tick("once", job?.once),
  };
  const values = () =>
    Object.fromEntries(
      Object.entries(inputs).map(([name, input]) => [name, input.type === "checkbox" ? input.checked : input.value]),
    );
  const read = () => ({ [work.value]: words.value, ...values(), ...schedule.read() });
  const before = job ? read() : {};
  // Only what was changed is sent: an interval would start anew, and a check may be shown with masks.
  const save = async () => {
    const changed = Object.entries(read()).filter(([name, value]) => value !== before[name] && (job || value));
    if (changed.length)
      await api(job ? `jobs/${job.id}` : "jobs", { method: job ? "PATCH" : "POST", body: Object.fromEntries(changed) });
    done();
  };
  dialog(
    job ? "Edit the job" : "Add a job",
    [
      field("What to do", words),
      ...schedule.nodes,
      field("Kind", work),
      field("Deliver to", inputs.to),
      fold(
        "",
        ["More"],
        [
          el("div", { className: "pair" }, [
            field("Agent", inputs.agentId),
            field("Time zone", inputs.tz, "Empty for the box's."),
          ]),
          field("Model", inputs.model, "Empty for the agent's."),
          field(
            "Check",
            inputs.check,
            "A command that runs first, outside the sandbox, and once when you save. If it prints nothing, no model is asked.",
          ),
          el("label", { className: "tick" }, [inputs.onChange, "Ask only when the check's output changes"]),
          el("label", { className: "tick" }, [inputs.once, "Remove the job once it has told me something"]),
        ],
      ),
    ],
    "Save",
    save,
  );
}
