// Wall-clock times in a time zone. A zone is {zone, utcOffsetSeconds}: its name, or without one its offset now.

const DAY_MS = 86_400_000;

// Chromium gives these former names, which newer systems leave out of their zone files.
const RENAMED = {
  "Africa/Asmera": "Africa/Asmara",
  "America/Buenos_Aires": "America/Argentina/Buenos_Aires",
  "America/Catamarca": "America/Argentina/Catamarca",
  "America/Cordoba": "America/Argentina/Cordoba",
  "America/Godthab": "America/Nuuk",
  "America/Indianapolis": "America/Indiana/Indianapolis",
  "America/Jujuy": "America/Argentina/Jujuy",
  "America/Louisville": "America/Kentucky/Louisville",
  "America/Mendoza": "America/Argentina/Mendoza",
  "Asia/Calcutta": "Asia/Kolkata",
  "Asia/Katmandu": "Asia/Kathmandu",
  "Asia/Rangoon": "Asia/Yangon",
  "Asia/Saigon": "Asia/Ho_Chi_Minh",
  "Atlantic/Faeroe": "Atlantic/Faroe",
  "Europe/Kiev": "Europe/Kyiv",
  "Pacific/Enderbury": "Pacific/Kanton",
  "Pacific/Ponape": "Pacific/Pohnpei",
  "Pacific/Truk": "Pacific/Chuuk",
};
const renamed = zone => RENAMED[zone] ?? zone;

export const browserZone = () => renamed(Intl.DateTimeFormat().resolvedOptions().timeZone);
export const allZones = () => Intl.supportedValuesOf("timeZone").map(renamed).sort();

// Null for a name that this browser does not know.
function offsetByName(timeZone, at) {
  try {
    const written = new Date(at).toLocaleString("en-US", { timeZone, timeZoneName: "longOffset" });
    const [, sign, hours = 0, minutes = 0] = written.match(/GMT(?:([+-])(\d+):(\d+))?/);
    return (sign === "-" ? -1 : 1) * (hours * 3600 + minutes * 60);
  } catch {
    return null;
  }
}

const offsetMs = ({ zone, utcOffsetSeconds = 0 }, at) =>
  1000 * ((zone ? offsetByName(zone, at) : null) ?? utcOffsetSeconds);

// As a datetime-local input has it.
export const wallTime = (at, zone) => new Date(at + offsetMs(zone, at)).toISOString().slice(0, 16);

// The first instant at which the zone's clocks show this. Undefined if a change to summer time skips it.
export function instantOf(written, zone) {
  const asUtc = Date.parse(`${written}Z`);
  const candidates = [-DAY_MS, DAY_MS].map(shift => asUtc - offsetMs(zone, asUtc + shift));
  return candidates.find(at => wallTime(at, zone) === written);
}

export function zoneInWords({ zone, utcOffsetSeconds }) {
  if (zone) return zone.replaceAll("_", " ");
  const offset = new Date(1000 * Math.abs(utcOffsetSeconds)).toISOString().slice(11, 16);
  return `the box's zone, now UTC${utcOffsetSeconds < 0 ? "−" : "+"}${offset}`;
}
