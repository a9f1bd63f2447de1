// The times in view: a length that follows the present, or two fixed times. The page's address holds either.

const LENGTHS = new Map([
  ["1m", ["1 min", 60]],
  ["10m", ["10 min", 600]],
  ["1h", ["1 h", 3600]],
  ["6h", ["6 h", 6 * 3600]],
  ["1d", ["Day", 86400]],
  ["7d", ["Week", 7 * 86400]],
  ["30d", ["Month", 30 * 86400]],
  ["365d", ["Year", YEAR]],
  ["all", ["All", Infinity]],
]);
const SHORTEST_SPAN = 0.1; // seconds
const LATEST_TIME = 4e9;
const SETTLE_MS = 80; // a gesture's many changes make one question

const iso = (time) => new Date(1000 * time).toISOString().replace(".000", "");
const spanFields = (span) => span.map((time, end) => [end ? "to" : "from", iso(time)]);

/** Of the lengths that are at `least` so long, the nearest by ratio to the one that is `suitable`. */
function lengthFor({ suitable, least = 0 }) {
  const distance = ([, [, length]]) => Math.abs(Math.log(length / Math.max(1, suitable)));
  const offered = [...LENGTHS].filter(([, [, length]]) => length >= least);
  return offered.reduce((best, each) => (distance(each) < distance(best) ? each : best))[0];
}

class Span {
  /**
   * `record()` gives the `first` and `last` times stored, what `lengthFor` needs if no length is chosen, and
   * `ahead(length)`, the room for a forecast. `moved` is called at each change, and `settled` when they stop.
   */
  constructor(record, moved, settled) {
    Object.assign(this, { record, moved, settled });
    const fields = address();
    const times = ["from", "to"].map((name) => Date.parse(fields.get(name)) / 1000);
    this.fixed = times[0] < times[1] ? times : null;
    this.chosen = LENGTHS.has(fields.get("span")) ? fields.get("span") : null;

    this.lengths = h("div.switch", { role: "group", "aria-label": "Span" });
    this.lengths.onclick = ({ target }) => target.value && this.set(null, target.value);
    const step = (key, sign, name) => h("button", { value: key, title: name, "aria-label": name }, sign);
    const steps = h(
      "div.switch.steps",
      [step("ArrowLeft", "←", "Earlier"), step("-", "−", "Zoom out")],
      [step("+", "+", "Zoom in"), step("ArrowRight", "→", "Later")],
    );
    steps.onclick = ({ target }) => target.value && this.zoom(KEY_MOVES[target.value](this.times()));
    this.ends = ["From", "To"].map((name) => h("input", { type: "datetime-local", "aria-label": name }));
    const dates = h("div.dates", this.ends[0], "to", this.ends[1]);
    dates.onchange = () => {
      const [from, to] = this.ends.map((input) => Date.parse(input.value) / 1000);
      if (0 < from && from < to) this.zoom([from, to]);
    };
    this.caption = h("p.note.printed");
    this.element = h("div.spans", this.lengths, steps, dates, this.caption);
  }

  /** The name of the length in use, or null if the times are fixed. */
  get following() {
    return this.fixed ? null : (this.chosen ?? lengthFor(this.record()));
  }

  times = () => {
    if (this.fixed) return this.fixed;
    const { first, last, ahead } = this.record();
    const end = Math.max(now(), last ?? 0); // a device's clock may lead
    const all = Math.max(60, 1.01 * (end - (first ?? end)));
    const length = this.following === "all" ? all : LENGTHS.get(this.following)[1];
    return [end - length, end + (ahead?.(length) ?? 0)];
  };

  /** Seconds after which a plot of it is worth fetching again. */
  pause = () => Math.max(1, (this.times()[1] - this.times()[0]) / 2000, this.times()[1] < now() - 600 ? 15 : 0);

  zoom = (span) => {
    const [from, to] = (span ?? []).map((time) => Math.min(LATEST_TIME, Math.max(0, time)));
    if (!span) this.set(null, this.chosen);
    else if (to - from >= SHORTEST_SPAN) this.set([from, to].map(to - from > 100 ? Math.round : Number), this.chosen);
  };

  set(fixed, chosen) {
    Object.assign(this, { fixed, chosen });
    this.moved();
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      if (!this.element.isConnected) return;
      rewriteAddress((name) => ["span", "from", "to"].includes(name), this.fields());
      this.settled();
    }, SETTLE_MS);
  }

  /** Until the record is known, a length is a guess. If the answer has changed it, the page must ask again. */
  checkAsked(from, to) {
    if (Math.abs(this.times()[0] - from) > 0.1 * (to - from)) this.settled();
  }

  fields() {
    return this.fixed ? spanFields(this.fixed) : this.chosen ? [["span", this.chosen]] : [];
  }

  draw() {
    const button = ([value, [name]]) => h("button", { value, "aria-pressed": value === this.following }, name);
    show(this.lengths, [...LENGTHS].map(button));
    show(this.caption, `${this.times().map(fullTime).join(" to ")}, ${ZONE} time`);
    if (this.ends.includes(document.activeElement)) return;
    this.times().forEach((time, end) => (this.ends[end].value = fullTime(time).slice(0, 16).replace(" ", "T")));
  }
}
