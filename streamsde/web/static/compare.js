// Like sensors, laid over one another. Given one name, the page chooses those most like it.

const MOST_COMPARED = 8; // as many as there are colours
const FIRST_COMPARED = 4;

function comparisonPlot(host, view) {
  const { times } = view.span;
  const names = [...view.lines.keys()];
  const paint = (name) => `series-${view.names.indexOf(name)}`;
  const chart = plot(host, {
    time: view.clock,
    zoom: view.span.zoom,
    yTitle: axisTitle(view.stream),
    series: names.flatMap((name) => [EDGE, EDGE, line(paint(name), 1.5)]),
    bands: names.map((name, k) => ({ series: [3 * k + 2, 3 * k + 1], fill: () => `${colour(paint(name))()}40` })),
    xRange: times,
    yRange: () =>
      rangeWithLimits(
        view.stream,
        [...view.lines.values()].flatMap((each) => valuesToFit(each, times())),
        [],
      ),
    tip(row) {
      const at = chart.data[0][row];
      const figure = ([name, { time, mean, width, last, gaps }]) => {
        const none = at > last + width || gaps.some(([start, end]) => start < at && at < end);
        return { name, text: none ? UNKNOWN : amount(view.stream, mean[time.findLastIndex((t) => t <= at)]) };
      };
      return [tipTime(view, at), [...view.lines].map(figure)];
    },
    draw: (u, width, height) => drawLimits(u, view.stream, width, height),
  });
  chart.names = JSON.stringify([names, view.names]);
  chart.update = () =>
    chart.setData(joinTables([...view.lines.values()].map((l) => withBlanks(l, l.min, l.max, l.mean))));
  return chart;
}

class ComparePage {
  title = "Compare";
  clock = LOCAL;
  lines = new Map();

  constructor() {
    this.names = [...new Set(address().getAll("compare"))].slice(0, MOST_COMPARED);
    this.span = new Span(
      () => this.record(),
      () => this.draw(),
      () => this.polls[0].refresh(),
    );
    this.polls = [new Poll(() => this.fetch(), this.span.pause)];
    [this.choices, this.host, this.caption] = [h("div.filters.choices"), h("div.plot.tall"), h("p.note")];
    this.parts = [
      h("div.heading", h("h1", "Compare")),
      this.choices,
      h("section.card", this.span.element, this.host, this.caption),
    ];
    this.choices.onclick = ({ target }) => {
      const name = target.closest("button")?.value;
      if (name)
        this.choose(this.names.includes(name) ? this.names.filter((other) => other !== name) : [...this.names, name]);
    };
  }

  choose(names) {
    if (!names.length || names.length > MOST_COMPARED) return;
    this.names = names;
    this.lines = new Map([...this.lines].filter(([name]) => names.includes(name)));
    rewriteAddress(
      (field) => field === "compare",
      names.map((name) => ["compare", name]),
    );
    this.polls[0].refresh();
  }

  record() {
    const [first, last] = extent([...this.lines.values()].flatMap((line) => [line.first, line.last]));
    const usual = USUAL_READINGS * (this.stream?.status?.interval ?? 60);
    return known(first) ? { first, last, suitable: Math.min(usual, now() - first) } : { suitable: usual };
  }

  async fetch() {
    if (!this.stream) await this.fetchChoices();
    if (!this.stream) return show(this.caption, `The daemon has no stream named “${this.names[0]}”.`);
    const [[from, to], lines] = [this.span.times(), new Map()];
    for (const name of this.names) {
      const { answer } = await ask("plot", lineQuery(name, [from, to], this.host));
      lines.set(name, answer ?? this.lines.get(name) ?? NO_LINE);
    }
    this.lines = new Map([...lines].filter(([name]) => this.names.includes(name)));
    this.span.checkAsked(from, to);
    this.draw();
  }

  async fetchChoices() {
    const [name] = this.names;
    const { stream } = (await ask("stream", { name })).answer ?? {};
    const { alike = [] } = (await ask("alike", { name })).answer ?? {};
    Object.assign(this, { stream, offered: [...new Set([...this.names, ...alike])] });
    if (stream && this.names.length === 1 && this.host.isConnected) this.choose(this.offered.slice(0, FIRST_COMPARED));
  }

  draw() {
    if (!this.stream || !this.lines.size || !this.host.isConnected) return;
    const choice = (value) => {
      const place = this.names.indexOf(value);
      const look = {
        "data-state": "",
        style: place < 0 ? "" : `--state: var(--series-${place})`,
        "aria-pressed": place >= 0,
      };
      const full = place < 0 && this.names.length === MOST_COMPARED;
      return h(
        "button.name",
        { value, title: value, ...look, ...(full && { disabled: "" }) },
        distinctName(value, this.offered),
      );
    };
    show(this.choices, this.offered.map(choice));
    const [, width] = extent([...this.lines.values()].map((line) => line.width));
    const alone = this.offered.length === 1 && "No other sensor has this unit. ";
    show(
      this.caption,
      alone,
      width > 0 && `Means of ${duration(width)}, each with its lowest and highest reading. `,
      h("span.hint", ZOOM_HINT),
    );
    this.span.draw();
    if (this.chart?.names !== JSON.stringify([[...this.lines.keys()], this.names])) this.destroy();
    (this.chart ??= comparisonPlot(this.host, this)).update();
  }

  destroy() {
    this.chart?.destroy();
    this.chart = null;
  }
}
