// Numbers, times and states as people read them.

const STATE_NAMES = {
  alarm: "Alarm",
  warning: "Warning",
  fault: "Fault",
  stale: "Stale",
  notice: "Unusual",
  degraded: "Degraded",
  warming: "Learning",
  ok: "OK",
  clear: "Over",
};
const UNKNOWN = "–";
const YEAR = 365 * 86400;

const known = Number.isFinite;
const magnitude = (value) => Math.floor(Math.log10(Math.abs(value)));
const minus = (text) => text.replace(/^-(?=[0.]*$)/, "").replaceAll("-", "−");

/** A number with three figures, or as many as `precision` calls for. */
function number(value, precision = 0) {
  if (!known(value)) return UNKNOWN;
  const size = magnitude(Math.max(Math.abs(value), precision) || 1);
  const figures = precision > 0 ? size - magnitude(precision) + 1 : 4;
  const kept = Math.min(Math.max(figures, 3), 12);
  if (size < -4 || size > 9) return minus(value.toExponential(Math.min(kept, 6) - 1).replace("+", ""));
  return minus(value.toFixed(Math.max(0, kept - 1 - size)));
}

/** A setting or a tick, without trailing zeros. */
function plain(value, figures = 12) {
  if (!known(value)) return UNKNOWN;
  const rounded = Number.isSafeInteger(value) ? value : Number(value.toPrecision(figures));
  const extreme = rounded && (magnitude(rounded) < -4 || magnitude(rounded) > 9);
  return minus(extreme ? rounded.toExponential().replace("+", "") : String(rounded));
}

const count = (value) => value.toLocaleString("en");
const percent = (share, digits = 0) => (known(share) ? `${minus((100 * share).toFixed(digits))}%` : UNKNOWN);
const chance = (share) => (share < 0.01 ? "<1%" : share > 0.99 ? ">99%" : percent(share));
const withUnit = (text, unit) => (unit ? `${text}\u00a0${unit}` : text);

function duration(seconds) {
  if (!known(seconds)) return UNKNOWN;
  const units = [
    ["days", 86400],
    ["h", 3600],
    ["min", 60],
  ];
  const [unit, size] = units.find(([, size]) => seconds >= 2 * size || (size < 86400 && seconds === size)) ?? ["s", 1];
  const amount = seconds / size;
  return `${amount >= 10 ? Math.round(amount) : plain(amount, 2)}\u00a0${unit}`;
}

/** The longest unit of time that is no longer than these seconds: its name and its length. */
const timeUnit = (seconds) =>
  [
    ["day", 86400],
    ["h", 3600],
    ["min", 60],
  ].find(([, size]) => seconds >= size) ?? ["s", 1];

/** A rate, in a unit of time that suits the horizon. */
function trend(rate, horizon) {
  const [unit, size] = timeUnit(horizon);
  return [(rate > 0 ? "+" : "") + plain(rate * size, 2), unit];
}

const pill = (state) => h("span.pill", { "data-state": state }, STATE_NAMES[state]);

/** A stream's value, with no more digits than its noise or a band's `width` leaves meaning to, or than were sent. */
function amount({ latest, status }, value, width = 0) {
  const precision = Math.max(latest?.expected_sd || status?.rmse || 0, width / 4 || 0);
  const [rounded, exact] = [number(value, precision), plain(value)];
  return exact.length < rounded.length ? exact : rounded.replace(/\.00+$|(\.\d*[1-9])00+$/, "$1");
}

/** A reading as it was sent, unless it has more figures than anyone reads. */
const reading = (stream, value) =>
  known(value) && +value.toPrecision(6) === value ? plain(value) : amount(stream, value);

const range = (stream, lo, hi) => [lo, hi].map((end) => amount(stream, end, hi - lo)).join(" to ");

/** A mean with its band. */
const banded = (stream, mean, lo, hi) => amount(stream, mean, hi - lo) + (lo < hi ? ` (${range(stream, lo, hi)})` : "");

function limits({ thresholds, unit }) {
  return Object.entries(thresholds).map(([name, { above, below }]) => ({
    name,
    limit: above ?? below,
    rule: withUnit(`${above === null ? "below" : "above"} ${plain(above ?? below)}`, unit),
  }));
}
