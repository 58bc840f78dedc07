// Typed text as the float that the model sees. A reader gives undefined for text that it rejects.

const MICROSECONDS_A_DAY = 86_400_000_000n;
const DATE = String.raw`(\d{4}-\d\d-\d\d)`;
const CLOCK = String.raw`(\d\d?):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,6}))?)?`;
const OFFSET = String.raw`(?:(Z)|([+-])(\d\d:\d\d(?::\d\d)?))`;
const whole = (pattern, text) => new RegExp(`^${pattern}$`, "i").exec(text);

function readNumber(text) {
  if (whole("nan", text)) return NaN;
  if (whole("[+-]?inf(inity)?", text)) return text.startsWith("-") ? -Infinity : Infinity;
  return whole(String.raw`[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?`, text) ? Number(text) : undefined;
}

function readDate(text) {
  const date = new Date(`${text}T00:00Z`);
  const exists = whole(DATE, text) && date.toJSON()?.startsWith(text);
  return exists ? date.getTime() / 86_400_000 : undefined;
}

function microseconds(hours = 0, minutes = 0, seconds = 0, fraction = "") {
  return BigInt((hours * 3600 + minutes * 60 + +seconds) * 1e6 + +fraction.padEnd(6, "0"));
}

function readDatetime(text, { zoned }) {
  const parts = whole(`${DATE}(?:[ T]${CLOCK})?${zoned ? ` ?${OFFSET}` : ""}`, text);
  const days = parts ? readDate(parts[1]) : undefined;
  if (days === undefined || parts[2] > 23) return undefined;
  const [sign, offset = "0"] = parts.slice(7);
  const ahead = microseconds(...offset.split(":")) * (sign === "-" ? -1n : 1n);
  return Number(BigInt(days) * MICROSECONDS_A_DAY + microseconds(...parts.slice(2, 6)) - ahead);
}

function readTimeOfDay(text) {
  const parts = whole(CLOCK, text);
  return parts && parts[1] < 24 ? Number(microseconds(...parts.slice(1))) : undefined;
}

// The seconds must be typed, since 5:30 could be hours or minutes.
function readDuration(text) {
  const clock = String.raw`(\d{1,6}):([0-5]\d):([0-5]\d)(?:\.(\d{1,6}))?`;
  const parts = whole(String.raw`(-?)(?=\d)(?:(\d+) days?)?,? ?(?:${clock})?`, text);
  if (!parts) return undefined;
  const size = BigInt(parts[2] ?? 0) * MICROSECONDS_A_DAY + microseconds(...parts.slice(3));
  return Number(parts[1] ? -size : size);
}

// How to read a column that has no levels, and an example of what to type.
function formatOf({ kind, zoned }) {
  if (kind === "date") return [readDate, "2024-01-31"];
  if (kind === "datetime") return [readDatetime, `2024-01-31 13:45${zoned ? "+01:00" : ":00"}`];
  if (kind === "time") return [readTimeOfDay, "13:45"];
  if (kind === "duration") return [readDuration, "2 days 13:45:00"];
  return [readNumber, "-1234.5"];
}

// The seconds by which a zone's clocks are ahead of UTC. A zone that is a number never changes.
function secondsAhead(zone, instant) {
  if (typeof zone === "number") return zone;
  const format = new Intl.DateTimeFormat("en-US", { timeZone: zone, timeZoneName: "longOffset" });
  const [, sign, offset = "0"] = /GMT(?:(\D)([\d:]+))?$/.exec(format.format(instant));
  return (Number(microseconds(...offset.split(":"))) / 1e6) * (sign === "+" ? 1 : -1);
}

// The hour, or the weekday from Monday or the month from January, of an encoded date or datetime.
function calendarPart(part, value, { kind, zone }) {
  if (Number.isNaN(value)) return NaN;
  const lastSecond = Date.UTC(9999, 11, 31, 23, 59, 59) / 1000;
  const seconds = Math.min(kind === "date" ? value * 86_400 : Math.floor(value / 1e6), lastSecond);
  const local = new Date((seconds + secondsAhead(zone, seconds * 1000)) * 1000);
  if (part === "hour") return local.getUTCHours();
  return part === "month" ? local.getUTCMonth() : (local.getUTCDay() + 6) % 7;
}
