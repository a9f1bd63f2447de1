// One stream's page.

const FAN_POINTS = 240;
const FAN_SHARE = 0.25; // of the past that is in view
const FARTHEST_FAN = 30 * 86400;
const USUAL_READINGS = 750; // about so many are in view when the page opens
const NO_LINE = {
  ...{ time: [], min: [], mean: [], max: [], outliers: [], inputs: {}, gaps: [], alarms: [], actions: [] },
  forecasts: { time: [], horizon: [], mean: [], lo: [], hi: [] },
};

/** The last prediction. After a restart there is none until the next reading, and the `fan` stands in for it. */
function outlook(stream, fan) {
  if (prediction(stream) || isMute(stream) || !fan) return prediction(stream);
  const [time] = fan.time;
  const row = nearest(fan.time, time + fan.within);
  const far = { time: fan.time[row], mean: fan.mean[row], lo: fan.lo[row], hi: fan.hi[row] };
  return { time, forecast: [far], thresholds: fan.thresholds };
}

function readingTiles(stream, latest) {
  const { status, unit } = stream;
  const last = lastReading(stream);
  const far = latest?.forecast.at(-1);
  const [rate, per] = trend(latest?.rate, far?.horizon);
  const age = known(last.time) ? ago(last.time) + (last.outlier ? ", an outlier" : "") : "none yet";
  const band = far && `${levelName(status)}: ${range(stream, far.lo, far.hi)}`;
  return [
    tile("Last reading", reading(stream, last.value), unit, age),
    known(far?.lo) && tile(`At ${clockTime(far.time)}`, amount(stream, far.mean, far.hi - far.lo), unit, band),
    far && known(latest.rate) && tile("Trend", rate, `${unit ?? ""}/${per}`, "without the noise"),
  ];
}

function limitTiles(stream, latest) {
  const far = latest?.forecast.at(-1);
  return limits(stream).map(({ name, rule }) => {
    const { state } = stream.alarms.find((alarm) => alarm.kind === "threshold" && alarm.name === name) ?? {};
    const { probability } = crossing(latest, name);
    const odds = far && known(probability) && `${chance(probability)} by ${clockTime(far.time)}`;
    const unforeseen = { left: STATE_NAMES[state] ?? (odds ? "not foreseen" : UNKNOWN), when: odds || "no forecast" };
    const { left, when } = passing(latest, name) ?? unforeseen;
    return tile(`${name}: ${rule}`, left, "", when, state);
  });
}

/** The scores of the longest horizon, whose forecast the tiles show. */
function accuracyTiles({ status }) {
  const { horizon, scored, coverage, skill } = status?.forecasts.at(-1) ?? {};
  const ahead = known(horizon) ? `, ${duration(horizon)} ahead` : "";
  return [
    tile(`Coverage${ahead}`, percent(coverage, 1), "", scored ? `inside the ${bandName(status)}` : "none scored yet"),
    tile(`Skill${ahead}`, score(skill), "", "over repeating the last"),
  ];
}

/** A line that goes on to the last reading, which may have come since it was fetched. */
function extended(line, { time, value, outlier }) {
  if (!(time > line.last && line.time.at(-1) === line.last)) return line;
  const row = { time, min: value, mean: value, max: value, outliers: Number(outlier ?? 0) };
  const columns = Object.entries(row).map(([name, last]) => [name, [...line[name], last]]);
  return { ...line, ...Object.fromEntries(columns) };
}

class StreamPage {
  stored = NO_LINE;
  clock = LOCAL;
  plots = new Map();

  constructor() {
    this.title = this.name = address().get("stream");
    const fetchView = () => (this.linePoll.refresh(), this.fanPoll.refresh());
    this.span = new Span(
      () => this.record(),
      () => this.draw(),
      fetchView,
    );
    this.whatIf = new WhatIf(() => (this.span.fixed?.[1] < now() ? this.span.zoom(null) : this.fanPoll.refresh()));
    this.learned = learnedCards();
    this.linePoll = new Poll(() => this.fetchLine(), this.span.pause);
    this.fanPoll = new Poll(
      () => this.fetchFans(),
      () => 2,
    );
    this.polls = [
      new Poll(
        () => this.fetch(),
        () => 0.5,
        2,
      ),
      this.linePoll,
      this.fanPoll,
    ];

    const classes = { heading: "heading", alarms: "alarms", tiles: "tiles", plot: "plot.large", past: "plot.small" };
    const names = [...Object.keys(classes), "key", "inputs", "caption", "pastKey", "events", "accuracy", "counts"];
    const part = (this.part = Object.fromEntries(names.map((name) => [name, h(`div.${classes[name] ?? "stack"}`)])));
    const readings = [this.span.element, part.plot, part.inputs, part.caption, this.whatIf.element];
    this.pastCard = card("section.card", "Past forecasts against what happened", part.pastKey, part.past);
    this.body = h(
      "div.stack.body",
      { hidden: "" },
      part.alarms,
      part.tiles,
      card("section.card", "Readings and forecast", part.key, readings),
      this.pastCard,
      h(
        "div.cards",
        card("section.card", "Accuracy", null, part.accuracy),
        card("section.card.counts", "Counts", null, part.counts),
        this.learned.cards,
      ),
    );
    this.parts = [part.heading, this.body];
  }

  /** A forecast reaches a share of the span in view, but not far beyond what the record could have taught. */
  record() {
    const { first } = this.stored;
    const { time: last, interval } = { ...this.stream?.status, ...(this.stream && lastReading(this.stream)) };
    const horizon = this.stream?.status?.forecasts.at(-1)?.horizon ?? 0;
    const recorded = (last ?? now()) - (first ?? 0);
    const least = 1.2 * (now() - (last ?? now())); // so that the last reading is in view
    const reach = Math.max(horizon, Math.min(FARTHEST_FAN, recorded / 2));
    const suitable = Math.min(recorded, Math.max(USUAL_READINGS * (interval ?? 1), 4 * horizon));
    const mute = !this.stream || isMute(this.stream);
    return {
      first,
      last,
      reach,
      suitable,
      least,
      ahead: (length) => (mute ? 0.02 * length : Math.min(FAN_SHARE * length, reach)),
    };
  }

  async fetch() {
    const { answer } = await ask("stream", { name: this.name });
    const before = this.stream;
    if (answer) this.stream = answer.stream;
    if (JSON.stringify(before?.alarms) !== JSON.stringify(this.stream?.alarms)) this.linePoll.refresh();
    if (!before) this.fanPoll.refresh();
    this.draw();
  }

  async fetchLine() {
    if (!this.stream) return;
    const [from, to] = this.span.times();
    const { answer, error } = await ask("plot", lineQuery(this.name, [from, to], this.body.parentNode ?? this.body));
    for (const action of answer?.actions ?? []) action.words = actionWords(action);
    Object.assign(this, { stored: answer ?? this.stored, error });
    if (answer) this.span.checkAsked(from, to);
    this.draw();
  }

  /** The forecast to the end of the view. It is asked again only for a new reading or a new question. */
  async fetchFans() {
    const { last, reach } = this.record();
    const horizon = Math.min(Number((1.05 * (this.span.times()[1] - last)).toPrecision(2)), Math.ceil(1.1 * reach));
    if (!this.stream || isMute(this.stream) || !(horizon > 0)) return;
    const query = Object.entries({ stream: this.name, horizon, points: FAN_POINTS });
    const question = JSON.stringify([last, horizon, this.whatIf.question]);
    if (question === this.answered) return;
    const learning = this.stream.health === "warming"; // it cannot see far yet
    this.fan = learning ? null : (await ask("v1/forecast", query)).answer;
    await this.whatIf.ask(query);
    this.answered = this.fan && !this.whatIf.error && question;
    this.draw();
  }

  /** The forecast and the what-if. Until the first comes, the published forecasts stand in for it. */
  fans() {
    if (isMute(this.stream)) return [null, null];
    return [this.fan ?? publishedFan(this.stream), this.whatIf.answer];
  }

  draw() {
    const { stream, part } = this;
    if (stream === undefined || !this.body.isConnected) return;
    this.body.hidden = !stream;
    if (!stream) return show(part.heading, h("p.end", `The daemon has no stream named “${this.name}”.`));
    const { status } = stream;
    const other = (name, fields) => h("a.button", { href: link([...fields, ...this.span.fields()]) }, name);
    const [since, until] = this.span.times().map((time) => iso(time));
    const csv = new URLSearchParams({ stream: this.name, since, until, format: "csv", dates: "iso", timezone: ZONE });
    show(
      part.heading,
      h("h1", stream.name),
      stream.states.map(pill),
      h(
        "p.buttons",
        other("Events", [["events", this.name]]),
        other("Compare", [["compare", this.name]]),
        h("a.button", { href: `api/v1/history?${csv}`, download: `${this.name}.csv` }, "CSV"),
        silenceButton(stream),
      ),
      h("p.about", [stream.topic, status?.reason, silenceNote(stream)].filter(Boolean).join(" · ")),
    );
    show(
      part.alarms,
      stream.alarms.map((alarm) => alarmRow(stream, alarm)),
    );
    const latest = outlook(stream, this.fan);
    show(part.tiles, readingTiles(stream, latest), limitTiles(stream, latest), accuracyTiles(stream));
    show(part.accuracy, h("p.note", "How the recent forecasts came true"), status && accuracyTable(status));
    show(part.counts, countBars(status?.counts ?? {}));
    this.learned.update(status?.model ?? {}, stream.unit);
    this.drawPlots();
  }

  drawPlots() {
    const { stream, part } = this;
    this.line = extended(this.stored, lastReading(stream));
    const { time, inputs, forecasts } = this.line;
    const band = bandName(stream.status);
    const fans = [!isMute(stream) && ["fan", `Forecast, ${band}`], this.whatIf.answer && ["past", "What if"]];
    show(part.key, lineKey(this.line, fans));
    show(part.pastKey, key(["past", `Made ${duration(forecasts.horizon.at(-1))} earlier, ${band}`]));
    const empty = this.stored !== NO_LINE && !time.length && "No readings in this span. ";
    show(
      part.caption,
      this.error && h("p.complaint", this.error),
      h("p.note.hint", empty, `${ZOOM_HINT} Times are in ${ZONE}.`),
    );
    this.span.draw();
    this.whatIf.draw(stream, inputs);
    this.pastCard.hidden = !forecasts.time.length;

    const update = (name, create) => (this.plots.get(name) ?? this.plots.set(name, create()).get(name)).update();
    update("readings", () => historyPlot(part.plot, this));
    for (const name of Object.keys(inputs)) {
      update(`input ${name}`, () => inputPlot(part.inputs.appendChild(h("div.plot.strip")), this, name));
    }
    if (forecasts.time.length) update("past", () => pastForecastsPlot(part.past, this));
  }

  destroy() {
    for (const chart of [...this.plots.values(), this.learned]) chart.destroy();
  }
}
