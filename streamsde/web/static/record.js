// One stream of a record, with every prediction that was made of it.

/** Columns sorted by time, with a blank in each long silence so that no line is drawn across it. */
function timeline(times, ...columns) {
  const order = [...times.keys()].filter((i) => known(times[i])).sort((i, j) => times[i] - times[j]);
  const steps = order.slice(1).map((i, k) => times[i] - times[order[k]]);
  const usual = Float64Array.from(steps).sort()[Math.floor(0.9 * steps.length)];
  const table = [[], ...columns.map(() => [])];
  order.forEach((i, k) => {
    if (steps[k - 1] > 10 * usual) table.forEach((out, c) => out.push(c ? null : times[i] - steps[k - 1] / 2));
    table.forEach((out, c) => out.push((c ? columns[c - 1] : times)[i]));
  });
  return table;
}

/**
 * Readings, with a band for what was predicted of them: `next` for one reading ahead, `far` for the longest horizon.
 * The first kind goes on into the forecast. `view` gives the stream, its history, its clock and the times to show.
 */
function readingsPlot(host, view, kind) {
  const ahead = kind === "next";
  const inView = (data, ...columns) => {
    const [from, to] = view.span();
    return columns.flatMap((c) => data[c].filter((_, i) => from <= data[0][i] && data[0][i] <= to));
  };
  const points = { size: 4, width: 0, space: 9, fill: colour("reading") };
  const [LO, HI, MEAN, FAN_LO, FAN_HI, FAN, READING, OUTLIER] = [1, 2, 3, 4, 5, 6, 7, 8];
  const chart = plot(host, {
    time: view.clock,
    zoom: view.zoom,
    series: [
      ...[EDGE, EDGE, ahead ? EDGE : line("past")],
      ...[EDGE, EDGE, line("accent", 2)],
      line("reading", 1.25, { points, spanGaps: false }),
      EDGE,
    ],
    bands: [
      { series: [HI, LO], fill: colour(ahead ? "band" : "past-band") },
      { series: [FAN_HI, FAN_LO], fill: colour("fan") },
    ],
    xRange: view.span,
    yRange({ data }) {
      const main = inView(data, READING, FAN);
      const [lo, hi] = extent(main);
      const near = (limit) => Math.max(lo - limit, limit - hi) < 2 * (hi - lo);
      const limits = crossings(view.stream)
        .map((c) => c.limit)
        .filter(near);
      return fairRange([...main, ...limits], inView(data, LO, HI, FAN_LO, FAN_HI), 0.4);
    },
    tip(index) {
      const at = (column) => chart.data[column][index];
      const text = (column) => number(at(column), precisionOf(view.stream));
      const row = (name, column, lo, hi) =>
        known(at(column)) && { name, text: text(column) + (lo ? `  (${text(lo)} to ${text(hi)})` : "") };
      return [
        view.clock.write(at(0)),
        row("Reading", READING),
        row("Outlier", OUTLIER),
        row(ahead ? "Expected" : "Forecast", MEAN, LO, HI) || row("Forecast", FAN, FAN_LO, FAN_HI),
      ];
    },
    draw(u, width, height) {
      const x = (time) => u.valToPos(time, "x");
      const y = (value) => u.valToPos(value, "y");
      const pinned = (value) => Math.min(height, Math.max(0, y(value)));
      const visible = (time) => x(time) >= 0 && x(time) <= width + 1;
      Object.assign(u.ctx, { textAlign: "left", textBaseline: "bottom" });
      for (const { name, limit } of crossings(view.stream)) {
        if (y(limit) !== pinned(limit)) continue;
        rule(u, [0, y(limit)], [width, y(limit)], "alarm", [5, 4]);
        if (!ahead) continue;
        Object.assign(u.ctx, { strokeStyle: colour("card")(), lineWidth: 4 }).setLineDash([]);
        u.ctx.strokeText(name, 6, y(limit) - 3);
        u.ctx.fillText(name, 6, y(limit) - 3);
      }
      const { latest } = view.stream;
      if (ahead && latest && visible(latest.time)) rule(u, [x(latest.time), 0], [x(latest.time), height], "faint", []);
      u.data[0].forEach((time, i) => {
        if (!visible(time)) return;
        if (known(u.data[OUTLIER][i])) dot(u, x(time), pinned(u.data[OUTLIER][i]), 3.5, "card", "alarm");
        if (known(u.data[FAN][i]) && y(u.data[FAN][i]) === pinned(u.data[FAN][i])) {
          dot(u, x(time), y(u.data[FAN][i]), time === latest.time ? 3.5 : 2, "accent", "accent");
        }
      });
    },
  });
  chart.update = () => {
    const { history, stream } = view;
    const { time, value, outlier } = history;
    const { time: now, estimate, forecast = [] } = (ahead && stream.latest) || {};
    const fan = [{ time: now, lo: estimate, hi: estimate, mean: estimate }, ...forecast];
    const trusted = (column) => column.map((v, i) => (outlier[i] ? undefined : v));
    const tables = [
      timeline(ahead ? time : history.far_time, history[`${kind}_lo`], history[`${kind}_hi`], history[kind]),
      timeline(...["time", "lo", "hi", "mean"].map((key) => fan.map((point) => point[key]))),
      timeline(
        time,
        trusted(value),
        value.map((v, i) => (outlier[i] ? v : undefined)),
      ),
    ];
    chart.setData(
      uPlot.join(
        tables,
        tables.map((table) => table.map(() => WIDEN_GAPS)),
      ),
    );
  };
  return chart;
}

function forecastTiles(stream, now) {
  const { latest, status, unit } = stream;
  const write = (value) => number(value, precisionOf(stream));
  const far = isSilent(stream) ? undefined : farthest(stream);
  const last = latest ?? status;
  const [rate, per] = trend(latest?.rate, far?.horizon);
  const age = known(last?.time) ? ago(now - last.time) + (last.outlier ? ", an outlier" : "") : "none yet";
  return [
    tile("Last reading", write(last?.value), unit, age),
    known(far?.lo) &&
      tile(`In ${duration(far.horizon)}`, write(far.mean), unit, `${write(far.lo)} to ${write(far.hi)}`),
    far && known(latest.rate) && tile("Trend", rate, `${unit ?? ""}/${per}`, "without the noise"),
    crossings(stream).map(({ name, rule, probability, eta, when }) => {
      const odds =
        eta === 0
          ? "the limit is passed"
          : known(probability) && `${chance(probability)} within ${duration(far?.horizon)}`;
      const figure = known(probability) ? (when ?? (probability < 0.1 ? "unlikely" : "possible")) : UNKNOWN;
      return tile(`${name}: ${rule}`, figure, "", odds, probability >= 0.5 ? "alarm" : "");
    }),
  ];
}

function recordTiles({ status, unit }) {
  return [
    tile(
      "Readings",
      count(status?.counts.received ?? 0),
      "",
      known(status?.interval) && `one every ${duration(status.interval)}`,
    ),
    tile("Error", plain(status?.rmse, 3), unit, "RMSE, one reading ahead"),
  ];
}

function scoreTiles({ status }) {
  return [
    tile("Coverage", percent(status?.coverage, 1), "", `inside the ${bandName(status)}`),
    tile("Skill", score(status?.skill), "", "over repeating the last"),
  ];
}

class StreamView {
  /** A `live` view follows the latest readings; any other opens on the whole record. */
  constructor(host, { live = false, timeZone }) {
    Object.assign(this, { live, timeZone, recent: live, zoomed: null, history: null, plots: [] });
    this.learned = learnedCards();
    const parts = ["heading", "tiles", "spans", "key", "next", "farKey", "far", "accuracy", "counts", "thinned"];
    const classes = {
      heading: "heading",
      tiles: "tiles",
      spans: "switch",
      next: "plot",
      far: "plot.small",
      thinned: "note",
    };
    const part = (this.part = Object.fromEntries(parts.map((name) => [name, h(`div.${classes[name] ?? "stack"}`)])));
    part.spans.onclick = ({ target }) => {
      this.recent = target.value === "recent";
      this.zoom(null);
    };
    host.replaceChildren(
      part.heading,
      part.tiles,
      h("section.card", h("header", h("h2", "Readings and forecast"), part.key, part.spans), part.next, part.thinned),
      h("section.card", h("header", h("h2", "Past forecasts against what happened"), part.farKey), part.far),
      h(
        "div.cards",
        h("section.card", h("h2", "Accuracy"), part.accuracy),
        h("section.card.counts", h("h2", "Counts"), part.counts),
        this.learned.cards,
      ),
    );
  }

  /** The time from which history is still wanted. */
  get since() {
    return this.history?.time.at(-1);
  }

  update(stream, now) {
    const { part } = this;
    const { status } = stream;
    this.stream = stream;
    this.extend(stream.history);
    const { time, seq } = this.history;
    this.clock = clock(time[0], this.timeZone);
    const period = time.length > 0 && this.clock.period(time[0], time.at(-1));
    show(
      part.heading,
      h("h1", stream.name),
      this.live && pill(stream.state),
      h("p", this.live ? concern(stream) : period),
    );
    show(part.tiles, this.live ? forecastTiles(stream, now) : recordTiles(stream), scoreTiles(stream));

    const band = bandName(status);
    const horizon = farthest(stream)?.horizon;
    const made = known(horizon) ? `Forecast made ${duration(horizon)} earlier` : "Forecast";
    show(
      part.key,
      key(["reading", "Reading"], ["band", `Expected, ${band}`], ["fan", "Forecast"], ["outlier", "Outlier"]),
    );
    show(part.farKey, key(["reading", "Reading"], ["past", `${made}, ${band}`]));
    const total = seq.at(-1) - seq[0] + 1;
    const thinned = total > time.length && `Showing ${count(time.length)} of ${count(total)} readings. `;
    show(part.thinned, thinned, !this.live && [thinned && "The extremes are kept. ", "Drag to zoom."]);

    const scope = h("p.note", this.live ? "How the recent forecasts came true" : "Over the whole record");
    const legend = h("p.note", "Skill is the share of error removed, compared with repeating the last reading.");
    show(part.accuracy, scope, status && accuracyTable(status), legend);
    show(part.counts, countBars(status?.counts ?? {}));
    this.learned.update(status?.model ?? {});
    if (!this.plots.length && time.length)
      this.plots = ["next", "far"].map((kind) => readingsPlot(part[kind], this, kind));
    this.redraw();
  }

  /** Add newer rows to the history, or start it again if the stream has gone back in time. */
  extend(rows) {
    const old = this.stream.latest?.time < this.since ? null : this.history;
    const overlap = old?.time.findIndex((time) => time >= rows.time[0]) ?? -1;
    const kept = (name) => old?.[name].slice(0, overlap < 0 ? undefined : overlap).slice(-5000) ?? [];
    this.history = Object.fromEntries(Object.keys(rows).map((name) => [name, kept(name).concat(rows[name])]));
  }

  /** The times to show. The recent span is a few horizons long, and at least some tens of readings. */
  span = () => {
    if (this.zoomed) return this.zoomed;
    const { time } = this.history;
    const last = this.stream.latest?.time ?? time.at(-1);
    const horizon = farthest(this.stream)?.horizon || 0;
    const start = this.recent ? Math.min(last - 5 * horizon, time.at(-80) ?? -Infinity) : -Infinity;
    return [Math.max(start, time[0]), last + (horizon || 1)];
  };

  zoom = (span) => {
    this.zoomed = span;
    this.redraw();
  };

  redraw() {
    const button = (value, name, pressed) => h("button", { value, "aria-pressed": pressed && !this.zoomed }, name);
    show(
      this.part.spans,
      button("recent", this.live ? "Recent" : "End", this.recent),
      button("all", "All", !this.recent),
    );
    for (const chart of this.plots) chart.update();
  }

  destroy() {
    for (const chart of [...this.plots, this.learned]) chart.destroy();
  }
}
