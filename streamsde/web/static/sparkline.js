// A stream's small plot in the overview.

const SPARK_READINGS = 360; // so six hours, at one a minute
const SPARK_HORIZONS = 4;

/** The times that it shows. It reaches back to the last reading, however old. */
function sparkSpan(stream) {
  const { time } = lastReading(stream);
  const horizon = stream.latest?.forecast.at(-1)?.horizon ?? 0;
  const length = Math.max(10, SPARK_READINGS * (stream.status.interval ?? 1), SPARK_HORIZONS * horizon);
  return [time - length, time + 1];
}

function sparkline(stream, line) {
  if (!(line?.time.length > 1)) return h("svg.spark");
  const latest = prediction(stream);
  const ahead = latest?.forecast.filter((f) => [f.mean, f.lo, f.hi, latest.estimate].every(known)) ?? [];
  const fan = [{ time: latest?.time, mean: latest?.estimate, lo: latest?.estimate, hi: latest?.estimate }, ...ahead];
  const [lo, hi] = fairRange(
    [...valuesToFit(line, [-Infinity, Infinity]), ...ahead.map((f) => f.mean)],
    ahead.flatMap((f) => [f.lo, f.hi]),
    0.5,
  );
  const [start, end] = [line.time[0], Math.max(ahead.at(-1)?.time ?? now(), line.time.at(-1))];
  const y = (value) => Math.min(200, Math.max(-100, (100 * (hi - value)) / (hi - lo))).toFixed(1);
  const point = (time, value) => `${((100 * (time - start)) / (end - start || 1)).toFixed(1)} ${y(value)}`;
  const along = (name) => fan.map((f) => point(f.time, f[name]));
  const path = (name, ...runs) => h(`path.${name}`, { d: runs.map((points) => `M${points.join("L")}`).join("") });
  const runsOf = (column) => {
    const [runs, [times, values]] = [[[]], withBlanks(line, column)];
    times.forEach((time, row) => (known(values[row]) ? runs.at(-1).push(point(time, values[row])) : runs.push([])));
    return runs.filter((points) => points.length);
  };
  const lowest = runsOf(line.min);
  const envelopes = runsOf(line.max).map((points, run) => [...points, ...lowest[run].reverse()]);
  return h(
    "svg.spark",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true },
    limits(stream).map(({ limit }) => path("limit", [point(start, limit), point(end, limit)])),
    ahead.length > 0 && [path("fan", [...along("lo"), ...along("hi").reverse()]), path("mean", along("mean"))],
    line.width > 0 && path("extremes", ...envelopes),
    path("reading", ...runsOf(line.mean)),
  );
}
