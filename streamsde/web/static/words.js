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

/** A rate, in a unit of time that suits the horizon. */
function trend(rate, horizon) {
  const [unit, size] = [
    ["day", 86400],
    ["h", 3600],
    ["min", 60],
  ].find(([, size]) => horizon >= size) ?? ["s", 1];
  return [(rate > 0 ? "+" : "") + plain(rate * size, 2), unit];
}

const pill = (state) => h("span.pill", { "data-state": state }, STATE_NAMES[state]);

/** A stream's value, with the digits that its noise leaves meaning to, and none that the sensor did not send. */
function amount({ latest, status }, value) {
  const [rounded, exact] = [number(value, latest?.expected_sd || status?.rmse || 0), plain(value)];
  return exact.length < rounded.length ? exact : rounded.replace(/\.00+$|(?<=\.\d*[1-9])00+$/, "");
}

const range = (stream, lo, hi) => `${amount(stream, lo)} to ${amount(stream, hi)}`;

function limits({ thresholds, unit }) {
  return Object.entries(thresholds).map(([name, { above, below }]) => ({
    name,
    limit: above ?? below,
    rule: withUnit(`${above === null ? "below" : "above"} ${plain(above ?? below)}`, unit),
  }));
}
