// A job's schedule: in words, and as fields. Every time stands with its zone.

import { user } from "../api.js";
import { el, field, select } from "../dom.js";
import { count, timeOfDay } from "../format.js";
import { allZones, browserZone, instantOf, wallTime, zoneInWords } from "../zones.js";

const HOUR_MS = 3_600_000;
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
  ["day", 24 * HOUR_MS],
  ["hour", HOUR_MS],
  ["minute", 60_000],
  ["second", 1000],
];
const KINDS = [
  ["daily", "At a time of day"],
  ["every", "At an interval"],
  ["at", "Once"],
  ["cron", "By a cron expression"],
];

export const isFinished = job => !job.paused && !job.nextAt;

// The days and the time of an expression that has no more than those.
function daily(cron) {
  const [, minute, hour, days] = cron?.match(/^(\d\d?) (\d\d?) \* \* (\S+)$/) ?? [];
  return DAYS.has(days) ? { days, clock: `${hour.padStart(2, "0")}:${minute.padStart(2, "0")}` } : null;
}

export function scheduleInWords(job) {
  const { cron, everyMs } = job;
  if (everyMs) {
    const [unit, ms] = UNITS.find(([, own]) => everyMs % own === 0) ?? UNITS.at(-1);
    return `Every ${everyMs === ms ? unit : count(everyMs / ms, unit)}`;
  }
  const read = written => new Date(`${written}Z`);
  const shown = (written, style) => read(written).toLocaleString([], { ...style, timeStyle: "short", timeZone: "UTC" });
  const simple = daily(cron);
  let words = `cron ${cron}`;
  if (simple) words = `${DAYS.get(simple.days)} at ${timeOfDay(new Date(`2000-01-01T${simple.clock}`))}`;
  if (!cron) words = `Once, ${shown(job.localTime, { dateStyle: "medium" })}`;
  return `${words} (${zoneInWords(job)})`;
}

// A new job is meant where the user is. One without a zone of its own follows the box's, or its maker's.
function zoneField(job) {
  const usual = job && !job.tz ? job : job?.person ? null : user;
  const first = job ? (job.tz ?? "") : browserZone();
  const names = new Set([first || browserZone(), browserZone(), "UTC", ...allZones()]);
  const options = [...names].map(zone => [zone, zoneInWords({ zone })]);
  if (usual) options.splice(1, 0, ["", `Default: ${zoneInWords(usual)}`]);
  const node = select("Time zone", options, first);
  return { node, read: () => (!node.value ? usual : node.value === job?.tz ? job : { zone: node.value }) };
}

function instant(input, zone) {
  // Only the box has the rules of a zone without a name.
  if (!zone.zone) return input.value.replace("T", " ");
  const at = instantOf(input.value, zone);
  if (at === undefined)
    throw new Error(
      `The clocks skip ${input.value.slice(11)} on that day in ${zoneInWords(zone)}. Choose another time.`,
    );
  return new Date(at).toISOString();
}

// Gives the `nodes`, and `changes`, which gives nothing while they show what the job has.
export function scheduleFields(job) {
  const [simple, zone] = [daily(job?.cron), zoneField(job)];
  const first = !job || simple ? "daily" : job.cron ? "cron" : job.everyMs ? "every" : "at";
  const input = (name, type, value, required = true) => el("input", { name, type, value, required });
  const isOnce = first === "at" && !isFinished(job);
  const days = select("Days", [...DAYS], simple?.days ?? "*");
  const clock = input("time", "time", simple?.clock ?? "08:00");
  const every = input("every", "text", job?.everyMs ? job.schedule.split(" ")[1] : "1h");
  // An interval that is saved without a time starts anew.
  const next = job?.everyMs >= HOUR_MS && job.nextAt > Date.now() ? wallTime(job.nextAt, job) : "";
  const firstTime = job?.everyMs && job.at > Date.now() ? job.localTime : next;
  const start = input("start", "datetime-local", firstTime, false);
  const at = input("at", "datetime-local", isOnce ? job.localTime : wallTime(Date.now() + HOUR_MS, zone.read()));
  const cron = input("cron", "text", job?.cron ?? "0 8 * * *");
  const groups = {
    daily: [field("Days", days), field("Time", clock)],
    every: [
      field("Interval", every, "Such as 90s, 30m, 6h or 1d."),
      field("First time", start, "If empty, it counts from when you save a change."),
    ],
    at: [
      field("Date and time", at, first === "at" && !isOnce && "It has finished. Saving schedules it for this time."),
    ],
    cron: [field("Expression", cron, "Minute, hour, day of the month, month and weekday.")],
  };
  const terms = {
    daily: () => ({ cron: `${clock.value.split(":").map(Number).reverse().join(" ")} * * ${days.value}` }),
    every: () => ({ every: every.value, ...(start.value && { at: instant(start, zone.read()) }) }),
    at: () => ({ at: instant(at, zone.read()) }),
    cron: () => ({ cron: cron.value }),
  };
  const chosen = el("div", { className: "pair" }, groups[first]);
  const kind = select("When", KINDS, first, () => chosen.replaceChildren(...groups[kind.value]));
  const shown = () => String([kind, zone.node, ...chosen.querySelectorAll("input, select")].map(({ value }) => value));
  const kept = job && !isFinished(job) && shown();
  return {
    nodes: [field("When", kind), chosen, field("Time zone", zone.node)],
    changes: () => (shown() === kept ? {} : { ...terms[kind.value](), tz: zone.node.value }),
  };
}
