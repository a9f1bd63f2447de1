// Numbers, times and states as people read them.

const STATE_NAMES = {
  alarm: "Threshold",
  fault: "Fault",
  stale: "Stale",
  degraded: "Degraded",
  warming: "Warming",
  ok: "OK",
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

const ago = (seconds) => (seconds < 2 ? "just now" : `${duration(Math.round(seconds))} ago`);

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
const farthest = (stream) => stream.latest?.forecast.at(-1);
const isSilent = (stream) => ["stale", "fault"].includes(stream.state);
const precisionOf = (stream) => stream.latest?.expected_sd || 0;

/** Each threshold with what is forecast of it, the likeliest first. */
function crossings(stream) {
  const forecasts = new Map(Object.entries(isSilent(stream) ? {} : (stream.latest?.thresholds ?? {})));
  return Object.entries(stream.thresholds)
    .map(([name, { above, below }]) => {
      const { probability, eta } = forecasts.get(name) ?? {};
      const rule = withUnit(`${above === null ? "below" : "above"} ${plain(above ?? below)}`, stream.unit);
      const when = eta === 0 ? "now" : known(eta) ? `in ${duration(eta)}` : null;
      return { name, limit: above ?? below, rule, probability, eta, when };
    })
    .sort((a, b) => (b.probability ?? 0) - (a.probability ?? 0));
}

/** What a person should know first about a stream that is not simply well. */
function concern(stream) {
  const [likeliest] = stream.state === "alarm" ? crossings(stream) : [];
  const alarm = likeliest && `${likeliest.name}: ${likeliest.rule} ${likeliest.when ?? "soon"}`;
  return [alarm, stream.status?.status !== "ok" && stream.status?.reason].filter(Boolean).join("; ");
}
