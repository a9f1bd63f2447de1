// A stream's figures, as tiles, a table of scores and bars of counts.

const FATES = {
  learned: ["Learned", "Stored, learned and predicted"],
  outlier: ["Outlier", "Far from what was expected: stored and flagged, and not learned at once"],
  missing: ["Missing", "The sensor sent no value"],
  out_of_range: ["Out of range", "Outside the stream's range"],
  late: ["Late", "Older than the last reading learned"],
  bad_time: ["Bad time", "Its time was unreadable, before 2000 or far ahead"],
  duplicate: ["Duplicate", "Received before"],
  malformed: ["Malformed", "The payload could not be read"],
};

function tile(name, figure, unit, note, state = "") {
  return h(
    "div.tile",
    { "data-state": state },
    h("h3", name),
    h("p.figure", figure, unit && h("small", unit)),
    h("p.note", note),
  );
}

/** A card with a title, and beside that perhaps a key. */
const card = (selector, title, aside, ...content) => h(selector, h("header", h("h2", title), aside), content);

const levelName = (status) => `${plain(100 * (status?.level ?? 0.95))}%`;
const bandName = (status) => `${levelName(status)} band`;
const score = (skill) => (skill >= 0.0005 ? "+" : "") + percent(skill, 1);

function accuracyTable(status) {
  const row = (name, { scored, coverage, skill, rmse }) =>
    h(
      "tr",
      h("th", name),
      [count(scored), percent(coverage, 1), score(skill), plain(rmse, 3)].map((text) => h("td", text)),
    );
  const table = h(
    "table",
    h(
      "thead",
      h(
        "tr",
        ["Ahead", "Scored", "Coverage", "Skill", "RMSE"].map((name) => h("th", name)),
      ),
    ),
    h(
      "tbody",
      row("next reading", status),
      status.forecasts.map((scores) => row(duration(scores.horizon), scores)),
    ),
  );
  const coverage = `Coverage is the share of readings inside the ${bandName(status)}.`;
  return [
    table,
    h("p.note", `${coverage} Skill is the share of error removed, compared with repeating the last reading.`),
  ];
}

function countBars({ received = 0, ...counts }) {
  const rows = Object.entries(FATES).map(([fate, [name, hint]]) => {
    const n = counts[fate] ?? 0;
    return [name, n && Math.max(0.015, n / received), count(n), hint];
  });
  return [h("p.note", `What became of the ${count(received)} received`), bars(rows)];
}
