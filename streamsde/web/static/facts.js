// What the daemon says of a stream, in words. Times are in the browser's zone.

const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
const LOCAL = {
  dated: true,
  present: now,
  write: (time, decimals) => dateAndTime(time, -60 * new Date(1000 * time).getTimezoneOffset(), decimals),
};

const timeFormat = (locale, options) => {
  const format = new Intl.DateTimeFormat(locale, options);
  return (time) => format.format(1000 * time);
};
const MINUTES = { hour: "2-digit", minute: "2-digit" };
const fullTime = (time) => LOCAL.write(time);
const toSecond = timeFormat("en-GB", { ...MINUTES, second: "2-digit" });
const toMinute = timeFormat("en-GB", MINUTES);
const toDay = timeFormat("en-GB", { weekday: "short", day: "numeric", month: "short" });

/** A clock time, with its day unless that is today, and its seconds if it is `near`. */
function clockTime(time, near = Math.abs(time - now()) < 120) {
  if (Math.abs(time - now()) > YEAR / 2) return fullTime(Math.min(time, LATEST_TIME)).slice(0, 10);
  const written = (near ? toSecond : toMinute)(time);
  return toDay(time) === toDay(now()) ? written : `${toDay(time)} ${written}`;
}

const ago = (time) => (now() - time < 2 ? "just now" : `${duration(Math.round(now() - time))} ago`);
const countdown = (time) => (time - now() < 1 ? "due now" : `in ${duration(Math.round(time - now()))}`);

const isMute = ({ states }) => states.includes("stale") || states.includes("fault");

/** The last prediction, unless the sensor has failed since. */
const prediction = (stream) => (isMute(stream) ? null : stream.latest);

/** After a restart or an import, only the status may know it. */
const lastReading = ({ latest, status }) => (latest && !(status?.time > latest.time) ? latest : (status ?? {}));

/** The reason of a stream's status. That of a well stream matters only for the remarks after its first part. */
function reason({ health, status }) {
  return (health === "ok" ? status?.reason?.split("; ").slice(1).join("; ") : status?.reason) ?? "";
}

const crossing = (forecast, name) => new Map(Object.entries(forecast?.thresholds ?? {})).get(name) ?? {};

/** When a limit is foreseen to be passed: a countdown, and the clock time with its range. Otherwise null. */
function passing(forecast, name) {
  const { eta, eta_lo, eta_hi } = crossing(forecast, name);
  if (!known(eta)) return null;
  if (eta === 0) return { eta, past: true, left: "now", when: "the limit is passed" };
  const at = (seconds) => clockTime(forecast.time + seconds, eta < 300);
  const bounds = known(eta_hi) ? `${at(eta_lo)} to ${at(eta_hi)}` : `not before ${at(eta_lo)}, and perhaps never`;
  return { eta, left: countdown(forecast.time + eta), when: `at ${at(eta)}${known(eta_lo) ? ` (${bounds})` : ""}` };
}

const LONG_NAME = 24;

/**
 * A long name in parts. Those that it shares with its like among `names` give way first when room is short.
 * A number or a letter keeps the word before it, as in "freezer-17".
 */
function distinctName(name, names) {
  const wordsOf = (text) => text.split(/(?<=[^\p{L}\p{N}])(?=\p{L}{2})/u);
  const own = wordsOf(name);
  const others =
    name.length < LONG_NAME
      ? []
      : names.map(wordsOf).filter((other) => other[0] === own[0] || other.at(-1) === own.at(-1));
  const parts = [];
  for (const word of own) {
    const shared = others.every((other) => other.includes(word));
    if (parts.at(-1)?.shared === shared) parts.at(-1).text += word;
    else parts.push({ shared, text: word });
  }
  return parts.map(({ shared, text }) => h(shared && parts.length > 1 ? "span.shared" : "span", text));
}
