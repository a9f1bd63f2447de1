// What a model has learned: its drift, its members' weights, and whatever else it reports.

const SYMBOLS = new Map([
  ["beta", "β, precision of the noise"],
  ["gamma", "γ, precision of the weights' walk"],
  ["ess", "effective particles"],
]);

const DURATIONS = ["cycle", "periods", "time_constants"]; // in seconds

const isDrift = (drift) => ["x", "mean", "sd"].every((key) => Array.isArray(drift?.[key]));
const isTable = (value) => value?.constructor === Object;

/**
 * The titles of a drift's axes, and the factor for its values. A rate is given in a unit of time that suits it. The
 * size of an acceleration or a jerk says little to most readers, so only its shape is shown.
 */
function driftAxes({ label = "rate", x, mean }, unit) {
  const [what, against] = label.split(/,? against /);
  if (against) return { xTitle: against, yTitle: what, factor: 1 };
  const xTitle = unit ? `Value, ${unit}` : "Value";
  const strongest = extent(mean.map(Math.abs))[1];
  if (/per s[²³]$/.test(what)) return { xTitle, yTitle: "Pull, % of its strongest", factor: 100 / (strongest || 1) };
  if (what !== "rate, per s") return { xTitle, yTitle: what, factor: 1 };
  const [per, factor] = timeUnit(Math.abs(x.at(-1) - x[0]) / strongest);
  return { xTitle, yTitle: `Rate, ${unit ?? ""}/${per}`, factor };
}

function driftPlot(host, { xTitle, yTitle }) {
  const chart = plot(host, {
    xTitle,
    yTitle,
    series: [EDGE, EDGE, line("accent", 2)],
    bands: [{ series: [2, 1], fill: colour("fan") }],
    xRange: (_, lo, hi) => [lo, hi],
    yRange: ({ data }) => fairRange([0, ...data[3]], [...data[1], ...data[2]], 5),
    tip(index) {
      const [x, lo, hi, mean] = chart.data.map((column) => plain(column[index], column === chart.data[0] ? 6 : 3));
      return [`At ${x}`, { name: "Drift", text: `${mean}  (${lo} to ${hi})` }];
    },
    draw: (u, width) => rule(u, [0, u.valToPos(0, "y")], [width, u.valToPos(0, "y")], "faint", []),
  });
  chart.update = ({ x, mean, sd }, factor) => {
    const edge = (z) => mean.map((m, i) => (known(m) && (!z || known(sd[i])) ? factor * (m + z * sd[i]) : null));
    chart.setData([x, edge(-1.96), edge(1.96), edge(0)]);
  };
  return chart;
}

function weights([key, members]) {
  const heaviest = Object.entries(members).sort((a, b) => b[1] - a[1]);
  const title = h("p.note", `Weights of the mixture's ${key.replaceAll("_", " ")}`);
  return [title, bars(heaviest.map(([name, weight]) => [name, weight, percent(weight)]))];
}

/** Nested plain data as a list of names and values. */
function facts(table) {
  const written = (value) => {
    if (Array.isArray(value)) {
      const items = value.slice(0, 8).map((item) => (Array.isArray(item) ? `(${written(item)})` : written(item)));
      return items.join(", ") + (value.length > 8 ? ` … (${value.length} in all)` : "") || "none";
    }
    if (isTable(value))
      return Object.entries(value)
        .map(([key, item]) => `${key} ${written(item)}`)
        .join(" ");
    return typeof value === "number" || value === null ? plain(value, 4) : String(value);
  };
  const rows = (table, path) =>
    Object.entries(table).map(([key, value]) => {
      const name = path + (SYMBOLS.get(key) ?? key.replaceAll("_", " "));
      const readable = DURATIONS.includes(key)
        ? [value].flat().map((each) => (known(each) ? duration(each) : each))
        : value;
      return isTable(value) ? rows(value, `${name} · `) : h("div", h("dt", name), h("dd", written(readable)));
    });
  return h("dl.facts", rows(table, ""));
}

/** The cards for a model. A card stays hidden while the model reports nothing for it. */
function learnedCards() {
  const [canvas, rest] = [h("div.plot.small"), h("div.stack")];
  const label = h("p.note", "How the signal is pulled up (above zero) or down at each value, with its 95% band");
  const driftCard = h("section.card.drift", h("h2", "Learned drift"), label, canvas);
  const modelCard = h("section.card.model", h("h2", "Model"), rest);
  let chart, drawnTitle;
  return {
    cards: [driftCard, modelCard],
    destroy: () => chart?.destroy(),
    update({ drift, ...model }, unit) {
      driftCard.hidden = !isDrift(drift);
      if (isDrift(drift)) {
        const axes = driftAxes(drift, unit);
        if (axes.yTitle !== drawnTitle) {
          chart?.destroy();
          [chart, drawnTitle] = [driftPlot(canvas, axes), axes.yTitle];
        }
        chart.update(drift, axes.factor);
      }
      const isMixture = ([key, value]) => key.startsWith("members") && isTable(value);
      const others = Object.entries(model).filter((entry) => !isMixture(entry));
      const mixtures = Object.entries(model).filter(isMixture).map(weights);
      show(rest, mixtures, others.length > 0 && facts(Object.fromEntries(others)));
      modelCard.hidden = !rest.firstChild;
    },
  };
}
