// One sensor of a record, with what was predicted of it.

const MOST_LISTED_ALARMS = 100;
const FEW_SCORED = 30; // fewer say little of a model
const LAST_READINGS = 80; // at least so many are shown by "End"

function recordTiles({ status, unit }) {
  const scored = `of ${count(status.scored)} scored`;
  return [
    tile(
      "Readings",
      count(status.counts.received),
      "",
      known(status.interval) && `one every ${duration(status.interval)}`,
    ),
    tile("Error", plain(status.rmse, 3), unit, "RMSE, one reading ahead"),
    tile("Coverage", percent(status.coverage, 1), "", `${scored}, inside the ${bandName(status)}`),
    tile("Skill", score(status.skill), "", "over repeating the last reading"),
  ];
}

function alarmsCard({ line, clock }) {
  const row = ({ start, end, kind, name, state, reason }) =>
    h(
      "tr",
      h("td", clock.write(start)),
      h("td", pill(state)),
      h("td", known(end) ? duration(end - start) : "to the end"),
      h("td", kind === "threshold" && h("b", `${name}: `), reason),
    );
  const more = line.alarms.length > MOST_LISTED_ALARMS && h("p.note", `These are the last ${MOST_LISTED_ALARMS}.`);
  const head = ["From", "State", "For", "Reason"].map((name) => h("th", name));
  const table = h("table", h("thead", h("tr", head)), h("tbody", line.alarms.slice(-MOST_LISTED_ALARMS).map(row)));
  return line.alarms.length > 0 && card("section.card.raised", "What would have been raised", more, table);
}

class RecordView {
  constructor(host, stream, zone) {
    const { time, count: counts, inputs, forecasts } = stream.line;
    const readings = counts.reduce((sum, each) => sum + each, 0);
    this.stream = stream;
    this.line = { ...stream.line, last: time.at(-1), thinned: readings > time.length, actions: [] };
    this.clock = recordClock(zone, time.at(-1));
    this.span = { times: () => this.zoomed ?? this.whole(), zoom: (span) => this.zoom(span) };
    this.buttons = h("div.switch");
    this.buttons.onclick = ({ target }) => this.zoom(target.value === "end" ? (this.ending = this.end()) : null);

    const { status } = stream;
    const band = bandName(status);
    const bands = [
      ["band", `Expected, ${band}`],
      ["fan", `Forecast, ${band}`],
    ];
    const made = `Made ${duration(forecasts.horizon.at(-1) ?? this.horizon())} earlier, ${band}`;
    const thinned = `The line has ${count(time.length)} of ${count(readings)} readings. The rest lie in the grey. `;
    const caption = h("p.note", this.line.thinned && thinned, h("span.hint", ZOOM_HINT));
    const scope = stream.warm ? "Scored after the warm-up" : "Scored during the warm-up";
    const caveat = !stream.warm
      ? "The record ended during the warm-up, so these scores are rough."
      : status.scored < FEW_SCORED && "After the warm-up, too few readings were left for these scores to say much.";
    const [main, past, learned] = [h("div.plot"), h("div.plot.small"), learnedCards()];
    const strips = Object.keys(inputs).map((name) => [name, h("div.plot.strip")]);
    host.append(
      ...present([
        h("div.heading", h("h1", stream.name), h("p", time.length > 0 && this.period())),
        h("div.tiles", recordTiles(stream)),
        caveat && h("p.caveat", { "data-state": "degraded" }, caveat),
        card(
          "section.card",
          "Readings and forecast",
          [lineKey(this.line, bands), this.buttons],
          main,
          strips.map(([, strip]) => strip),
          caption,
        ),
        card("section.card", "Past forecasts against what happened", key(["reading", "Reading"], ["past", made]), past),
        alarmsCard(this),
        h(
          "div.cards",
          card("section.card", "Accuracy", null, h("div.stack", h("p.note", scope), accuracyTable(status))),
          card("section.card.counts", "Counts", null, h("div.stack", countBars(status.counts))),
          learned.cards,
        ),
      ]),
    );
    learned.update(status.model, stream.unit);
    const plots = () => [
      historyPlot(main, this),
      pastForecastsPlot(past, this, true),
      strips.map(([name, strip]) => inputPlot(strip, this, name)),
    ];
    this.plots = time.length ? plots().flat() : [];
    this.zoom(null);
  }

  fans = () => [publishedFan(this.stream), null];

  period() {
    const { clock, line } = this;
    if (!clock.dated) return duration(line.last - line.time[0]);
    return `${clock.write(line.time[0])} to ${clock.write(line.last)}, time zone ${clock.zone}`;
  }

  horizon() {
    return this.stream.latest?.forecast.at(-1)?.horizon ?? 1;
  }

  whole() {
    return [this.line.time[0], this.line.last + this.horizon()];
  }

  /** The last few horizons, with the forecast. */
  end() {
    const [first, last] = this.whole();
    const length = Math.max(6 * this.horizon(), LAST_READINGS * this.stream.status.interval);
    return [Math.max(first, last - length), last];
  }

  zoom(span) {
    this.zoomed = span;
    const button = (value, name, pressed) => h("button", { value, "aria-pressed": pressed }, name);
    show(this.buttons, button("end", "End", span === this.ending), button("all", "All", !span));
    for (const chart of this.plots) chart.update();
  }
}
