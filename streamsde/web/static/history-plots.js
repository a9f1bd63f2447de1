// Plots of a sensor's readings, for the dashboard and for reports.
// A `view` has the `stream`, its `line` of readings, the `span` in view, a `clock`, and `fans()`, its forecasts.

const OUTLIER_REACH = 10; // an outlier further off than this many times the readings' range is pinned to the edge
const DOTS = { size: 4, width: 0, space: 9 };

/** A line's times and some of its columns, with a blank in each gap so that nothing is drawn across it. */
function withBlanks({ time, gaps }, ...columns) {
  const blanks = gaps.map(([start, end]) => (start + end) / 2);
  const table = [[], ...columns.map(() => [])];
  time.forEach((at, row) => {
    while (blanks[0] < at) table.forEach((out, column) => out.push(column ? null : blanks.shift()));
    table.forEach((out, column) => out.push(column ? columns[column - 1][row] : at));
  });
  return table;
}

/** The place of the nearest of some sorted times. */
function nearest(times, time) {
  let [lo, hi] = [0, times.length - 1];
  while (hi - lo > 1) {
    const middle = (lo + hi) >> 1;
    [lo, hi] = times[middle] < time ? [middle, hi] : [lo, middle];
  }
  return times[hi] - time < time - times[lo] ? hi : lo;
}

function joinTables(tables) {
  return uPlot.join(
    tables,
    tables.map((table) => table.map(() => WIDEN_GAPS)),
  );
}

function inView({ data }, [from, to], ...columns) {
  return columns.flatMap((column) => data[column].filter((_, row) => from <= data[0][row] && data[0][row] <= to));
}

/** The values that set a plot's range: all, but for outliers that would flatten the rest. */
function valuesToFit({ time, min, max, outliers }, [from, to]) {
  const shown = [...time.keys()].filter((row) => !(time[row + 1] < from || time[row - 1] > to));
  const ends = (rows) => rows.flatMap((row) => [min[row], max[row]]);
  const middle = ends(shown).sort((a, b) => a - b);
  const quartiles = [0.25, 0.75].map((share) => middle[Math.floor(share * middle.length)]);
  const [lo, hi] = extent([...quartiles, ...ends(shown.filter((row) => !outliers[row]))]);
  return middle.filter((value) => hi === lo || Math.max(lo - value, value - hi) <= OUTLIER_REACH * (hi - lo));
}

/** A range for some values, with the stream's limits if they are near. */
function rangeWithLimits(stream, main, extra) {
  const [lo, hi] = extent(main);
  const near = limits(stream).filter(({ limit }) => Math.max(lo - limit, limit - hi) < 3 * (hi - lo));
  return fairRange([...main, ...near.map(({ limit }) => limit)], extra, 0.4);
}

function drawLimits(u, stream, width, height) {
  for (const { name, limit, rule: words } of limits(stream)) {
    const y = u.valToPos(limit, "y");
    if (y < 0 || y > height) continue;
    rule(u, [0, y], [width, y], "alarm", [5, 4]);
    label(u, `${name}: ${words}`, 6, y < 16 ? y + 16 : y - 3, "alarm");
  }
}

function drawPresent(u, { clock }, width, height) {
  const x = u.valToPos(clock.present(), "x");
  if (0 <= x && x <= width) rule(u, [x, 0], [x, height], "faint", []);
}

/** The time that the pointer is at, or at most a few pixels from, lies in a stretch. */
function isUnderPointer(u, start, end) {
  const [from, to] = [-3, 3].map((pixels) => u.posToVal(u.cursor.left + pixels, "x"));
  return start <= to && from <= end;
}

/** A time with its milliseconds, if readings come faster than one a second. */
const tipTime = ({ clock, stream }, time) => clock.write(time, stream.status?.interval < 0.99 ? 3 : 0);

/** What the value's axis is titled. */
const axisTitle = ({ unit }) => unit ?? "Reading";

/** A stream's last published forecasts, as a fan. */
function publishedFan({ latest }) {
  const { time, estimate, forecast = [] } = latest ?? {};
  const points = forecast.length ? [{ time, mean: estimate, lo: estimate, hi: estimate }, ...forecast] : [];
  return Object.fromEntries(["time", "mean", "lo", "hi"].map((name) => [name, points.map((point) => point[name])]));
}

/** Readings with their alarms and gaps, and then the forecast. */
function historyPlot(host, view) {
  const [NEXT_LO, NEXT_HI, NEXT, MIN, MAX, MEAN, LO, HI, FAN, IF_LO, IF_HI, IF] = [
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12,
  ];
  const { times } = view.span;
  const lasting = (end) => end ?? Math.max(view.clock.present(), view.line.last);
  const chart = plot(host, {
    time: view.clock,
    zoom: view.span.zoom,
    yTitle: axisTitle(view.stream),
    series: [
      ...[EDGE, EDGE, EDGE],
      ...[line("extremes", 1), line("extremes", 1)],
      line("reading", 1.25, { points: { ...DOTS, fill: colour("reading") } }),
      ...[EDGE, EDGE, line("accent", 2)],
      ...[EDGE, EDGE, line("past", 2, { dash: [6, 4] })],
    ],
    bands: [
      { series: [NEXT_HI, NEXT_LO], fill: colour("band") },
      { series: [MAX, MIN], fill: colour("extremes") },
      { series: [HI, LO], fill: colour("fan") },
      { series: [IF_HI, IF_LO], fill: colour("past-band") },
    ],
    xRange: times,
    yRange(u) {
      const main = [...valuesToFit(view.line, times()), ...inView(u, times(), FAN, IF)];
      return rangeWithLimits(view.stream, main, inView(u, times(), NEXT_LO, NEXT_HI, LO, HI, IF_LO, IF_HI));
    },
    tip(row) {
      const { stream, line } = view;
      const at = (column) => chart.data[column][row];
      const figures = (name, mean, lo, hi) =>
        known(at(mean)) && { name, text: banded(stream, at(mean), at(lo), at(hi)) };
      const outlier = line.outliers[line.time.indexOf(at(0))];
      const gap = line.gaps.find(([start, end]) => isUnderPointer(chart, start, end));
      const alarms = line.alarms.filter(({ start, end }) => isUnderPointer(chart, start, lasting(end)));
      const actions = line.actions.filter(({ time }) => isUnderPointer(chart, time, time));
      return [
        tipTime(view, at(0)),
        line.width
          ? figures("Mean", MEAN, MIN, MAX)
          : known(at(MEAN)) && { name: outlier ? "Outlier" : "Reading", text: reading(stream, at(MEAN)) },
        !line.width && at(MIN) < at(MAX) && { name: "Just before", text: range(stream, at(MIN), at(MAX)) },
        figures("Expected", NEXT, NEXT_LO, NEXT_HI),
        figures("Forecast", FAN, LO, HI),
        figures("What if", IF, IF_LO, IF_HI),
        gap && { name: "Gap", text: `no reading for ${line.width ? "about " : ""}${duration(gap[1] - gap[0])}` },
        alarms.map(({ state, reason }) => ({ name: STATE_NAMES[state], text: reason })),
        actions.map(({ words }) => ({ name: "Person", text: words })),
      ];
    },
    under(u) {
      for (const [start, end] of view.line.gaps) shade(u, start, end, "gap");
      for (const { start, end, state, kind } of view.line.alarms) {
        const until = lasting(end);
        if (kind === "threshold") shade(u, start, until, `${state}-tint`);
        shade(u, start, until, kind === "sensor" ? "stale" : state, { threshold: 0, sensor: -4, unusual: -8 }[kind], 3);
      }
    },
    draw(u, width, height) {
      const { time, min, mean, max, outliers, width: summarized, actions, crossings = [] } = view.line;
      const inside = (x) => 0 <= x && x <= width;
      drawLimits(u, view.stream, width, height);
      drawPresent(u, view, width, height);
      time.forEach((at, row) => {
        const x = u.valToPos(at, "x");
        if (!outliers[row] || !inside(x)) return;
        const y = u.valToPos(max[row] - mean[row] > mean[row] - min[row] ? max[row] : min[row], "y");
        const pinned = Math.min(height, Math.max(0, y));
        if (!summarized || pinned !== y) dot(u, x, pinned, 3, "card", "degraded");
      });
      for (const [at, limit] of crossings) {
        const [x, y] = [u.valToPos(at, "x"), u.valToPos(limit, "y")];
        if (inside(x) && 0 <= y && y <= height) dot(u, x, y, 3.5, "alarm", "card");
      }
      for (const x of actions.map(({ time }) => u.valToPos(time, "x")).filter(inside))
        dot(u, x, 1.5, 3.5, "ok", "card");
    },
  });
  chart.update = () => {
    const { line } = view;
    const none = line.time.map(() => null);
    const expected = [line.lo, line.hi, line.expected].map((column) => column ?? none);
    const extremes = [line.min, line.max].map((column) => (line.width || line.thinned ? column : none));
    const fan = (forecast) => ["time", "lo", "hi", "mean"].map((name) => forecast?.[name] ?? []);
    chart.setData(joinTables([withBlanks(line, ...expected, ...extremes, line.mean), ...view.fans().map(fan)]));
  };
  return chart;
}

/** The key to what a line's plot shows. `bands` are the entries for its forecasts. */
function lineKey({ width, thinned, outliers, gaps, alarms, actions, crossings = [] }, bands) {
  const stood = new Set(alarms.map(({ kind, state }) => (kind === "sensor" ? "stale" : state)));
  const entries = [
    ["reading", width ? `Mean of ${duration(width)}` : "Reading"],
    (width || thinned) && ["extremes", "Lowest to highest"],
    ...bands,
    !width && outliers.some(Boolean) && ["outlier", "Outlier"],
    crossings.length && ["crossing", "Passed a limit"],
    gaps.length && ["gap", "Gap"],
    ...[...stood].map((state) => [`stood.${state}`, state === "stale" ? "Sensor alarm" : STATE_NAMES[state]]),
    actions.length && ["person", "Acknowledged or silenced"],
  ];
  return key(...entries.filter(Boolean));
}

/** One input, under the readings. */
function inputPlot(host, view, name) {
  const chart = plot(host, {
    time: view.clock,
    zoom: view.span.zoom,
    yTitle: name,
    series: [line("input", 1.5, { paths: uPlot.paths.stepped({ align: 1 }) })],
    xRange: view.span.times,
    yRange: (u) => fairRange(u.data[1], [], 0),
    tip: (row) => [tipTime(view, chart.data[0][row]), { name, text: plain(chart.data[1][row], 5) }],
    draw: (u, width, height) => drawPresent(u, view, width, height),
  });
  chart.update = () => chart.setData(withBlanks(view.line, view.line.inputs[name]));
  return chart;
}

/** Past forecasts at the times that they were for, and the readings. A few are drawn as bars, and all as a band. */
function pastForecastsPlot(host, view, asBand) {
  const { times } = view.span;
  const chart = plot(host, {
    time: view.clock,
    zoom: view.span.zoom,
    yTitle: axisTitle(view.stream),
    series: [EDGE, EDGE, line("past"), line("reading", 1.25, { points: { ...DOTS, fill: colour("reading") } })],
    bands: [{ series: [2, 1], fill: colour("past-band") }],
    xRange: times,
    yRange() {
      const { time, lo, hi } = view.line.forecasts;
      const bands = inView({ data: [time, lo, hi] }, times(), 1, 2);
      return fairRange(valuesToFit(view.line, times()), bands, 0.4);
    },
    tip() {
      const { stream, line } = view;
      const { time, horizon, mean, lo, hi } = line.forecasts;
      const k = nearest(time, chart.posToVal(chart.cursor.left, "x"));
      if (!time.length) return null;
      const happened = nearest(line.time, time[k]);
      const missing = line.gaps.some(([start, end]) => start < time[k] && time[k] < end) || time[k] > line.last;
      return [
        tipTime(view, time[k]),
        { name: "Forecast", text: banded(stream, mean[k], lo[k], hi[k]) },
        { name: "Made", text: `${duration(horizon[k])} earlier` },
        { name: line.width ? "Mean" : "Reading", text: missing ? "none" : amount(stream, line.mean[happened]) },
      ];
    },
    under(u, width, height) {
      if (asBand) return;
      const { time, mean, lo, hi } = view.line.forecasts;
      const y = (value) => Math.min(height, Math.max(0, u.valToPos(value, "y")));
      time.forEach((at, k) => {
        const x = u.valToPos(at, "x");
        if (x < 0 || x > width) return;
        rule(u, [x, y(lo[k])], [x, y(hi[k])], "past", []);
        dot(u, x, y(mean[k]), 1.5, "past", "past");
      });
    },
  });
  chart.update = () => {
    const { line } = view;
    const { time, horizon, lo, hi, mean } = line.forecasts;
    const gaps = line.gaps.map((gap) => gap.map((at) => at + horizon[nearest(time, gap[0])]));
    const band = asBand ? withBlanks({ time, gaps }, lo, hi, mean) : [[], [], [], []];
    chart.setData(joinTables([band, withBlanks(line, line.mean)]));
  };
  return chart;
}
