// Times, numbers and names, as people read them.

const DAY_MS = 86_400_000;
const relative = new Intl.RelativeTimeFormat([], { numeric: "auto" });
const clock = new Intl.DateTimeFormat([], { timeStyle: "short" });
const zonedClock = new Intl.DateTimeFormat([], { hour: "numeric", minute: "2-digit", timeZoneName: "short" });
const compact = new Intl.NumberFormat([], { notation: "compact", maximumFractionDigits: 1 });

const midnight = at => new Date(at).setHours(0, 0, 0, 0);
const daysFromToday = at => Math.round((midnight(at) - midnight(Date.now())) / DAY_MS);

export const timeOfDay = at => clock.format(at);
export const timeWithZone = at => zonedClock.format(at);

export function day(at) {
  const days = daysFromToday(at);
  if (Math.abs(days) <= 1) return relative.format(days, "day");
  const year = new Date(at).getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return new Date(at).toLocaleDateString([], { weekday: "short", month: "short", day: "numeric", year });
}

export const time = at => (daysFromToday(at) === 0 ? timeOfDay(at) : `${day(at)}, ${timeOfDay(at)}`);

export function fromNow(at) {
  const minutes = (at - Date.now()) / 60_000;
  if (Math.abs(minutes) < 1) return minutes > 0 ? "in under a minute" : "now";
  if (Math.abs(minutes) < 90) return relative.format(Math.round(minutes), "minute");
  if (Math.abs(minutes) < 48 * 60) return relative.format(Math.round(minutes / 60), "hour");
  return relative.format(daysFromToday(at), "day");
}

export const duration = ms => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`);
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
export const short = number => compact.format(number);
export const money = cost =>
  cost.toLocaleString([], { minimumFractionDigits: 2, maximumFractionDigits: cost < 0.1 ? 4 : 2 });

export function size(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 1 << 20 ? `${Math.round(bytes / 1024)} KiB` : `${(bytes / (1 << 20)).toFixed(1)} MiB`;
}

// Invisible and direction-changing characters could disguise a command.
export const visible = text => text.replace(/(?![\n\t])\p{C}/gu, c => `\\u{${c.codePointAt(0).toString(16)}}`);

// A program's output without its colours, and with each state of a progress line on a line of its own.
// eslint-disable-next-line no-control-regex
export const printed = text => text.replace(/\x1b\[[\d;?]*[A-Za-z]/g, "").replace(/\r+\n?/g, "\n");

export const agentOf = key => key.split(":")[1];
export const nameOf = key => key.split(":").slice(2).join(":");
export const address = parts => `#${new URLSearchParams(parts)}`;
export const parts = (...all) => all.filter(Boolean).join(" · ");
