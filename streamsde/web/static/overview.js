// What needs a person, and then all streams. The daemon sorts and filters, and sends only the rows around the screen.

const MARGIN = 16; // rows fetched beyond each edge of the screen
const MOST_LARGE_CARDS = 4;
const MOST_CARDS = 12; // more streams than this are listed as rows
const FEW_CALLS = 4; // shown until the rest are asked for
const SPARKS_AT_ONCE = 16;

/** What a person should know first of a stream. */
function summary(stream) {
  const far = prediction(stream)?.forecast.at(-1);
  const forecast = known(far?.lo) && `At ${clockTime(far.time)}: ${banded(stream, far.mean, far.lo, far.hi)}`;
  const [nearest] = limits(stream)
    .map((limit) => ({ ...limit, ...passing(prediction(stream), limit.name) }))
    .filter(({ left }) => left)
    .sort((a, b) => a.eta - b.eta);
  const foreseen = nearest && `${nearest.name}: ${nearest.rule} ${nearest.left}`;
  const alarms = stream.alarms.map(
    (alarm) => (alarm.acknowledged ? "Acknowledged: " : "") + alarmHeadline(stream, alarm),
  );
  const told = stream.alarms.some(({ kind }) => kind === "sensor");
  return [silenceNote(stream), ...alarms, !told && reason(stream)].filter(Boolean).join("; ") || foreseen || forecast;
}

function streamCard(stream, names, line) {
  const { name, states, unit } = stream;
  const last = lastReading(stream);
  const note = summary(stream) || "";
  return h(
    isMute(stream) ? "a.stream.mute" : "a.stream",
    { href: link({ stream: name }), "data-state": states[0] },
    h("h2.name", { title: name }, distinctName(name, names)),
    pill(states[0]),
    h("p.figure", reading(stream, last.value), unit && h("small", unit), last.outlier && h("small.flag", "outlier")),
    sparkline(stream, line),
    h("p.note", { title: note }, note),
    h("p.age", known(last.time) && ago(last.time)),
  );
}

class OverviewPage {
  title = "";
  hash = location.hash;
  lines = new Map(); // by stream: its sparkline's data, and when that was fetched
  polls = [
    new Poll(
      () => this.fetch(),
      () => 0.5,
      3,
    ),
    new Poll(
      () => this.fetchLines(),
      () => 1,
    ),
  ];

  constructor() {
    this.only = address().get("only") ?? "";
    this.summary = h("div.heading");
    this.calls = h("section.alarms", { "aria-label": "Needs a person" });
    this.filters = h("div.filters");
    this.search = h("input", { type: "search", placeholder: "Find a stream or topic", "aria-label": "Find a stream" });
    this.search.value = address().get("find") ?? "";
    this.list = h("div.streams");
    this.end = h("p.end");
    this.parts = [this.summary, this.calls, h("div.toolbar", this.filters, this.search), this.list, this.end];
    this.search.oninput = () => this.filter();
    this.filters.onclick = ({ target }) => {
      this.only = target.closest("button")?.value ?? this.only;
      this.filter();
    };
    this.calls.onclick = ({ target }) => target.matches(".more") && ((this.allCalls = true), this.draw());
    window.onscroll = () => this.list.isConnected && this.first() !== this.asked && this.polls[0].refresh();
  }

  filter() {
    const fields = Object.entries({ find: this.search.value, only: this.only }).filter(([, value]) => value);
    rewriteAddress(() => true, fields);
    this.hash = location.hash;
    this.polls[0].refresh();
  }

  rowHeight() {
    return parseFloat(getComputedStyle(document.body).getPropertyValue("--row"));
  }

  /** The first row to fetch. It moves in steps, so that a little scrolling asks for nothing. */
  first() {
    const above = this.list.matches(".rows") ? -this.list.getBoundingClientRect().top / this.rowHeight() : 0;
    return Math.max(0, Math.round(above / MARGIN) - 1) * MARGIN;
  }

  async fetch() {
    const limit = Math.ceil(innerHeight / this.rowHeight()) + 2 * MARGIN;
    const query = { find: this.search.value, only: this.only, first: (this.asked = this.first()), limit };
    this.answer = (await ask("overview", query)).answer ?? this.answer;
    this.draw();
    this.fetchMissingLines();
  }

  fetchMissingLines() {
    if (this.dueLines().some(({ name }) => !this.lines.has(name))) this.polls[1].refresh();
  }

  /** The streams whose sparklines lack a point or more, the longest overdue first. */
  dueLines() {
    const fetched = ({ name }) => this.lines.get(name)?.fetched ?? 0;
    const isDue = (stream) => {
      const { width = 0, last = 0 } = this.lines.get(stream.name) ?? {};
      return lastReading(stream).time > last + width;
    };
    return (this.answer?.streams ?? []).filter(isDue).sort((a, b) => fetched(a) - fetched(b));
  }

  async fetchLines() {
    const due = this.dueLines().slice(0, SPARKS_AT_ONCE);
    const fields = (stream, [since, until] = sparkSpan(stream)) => Object.entries({ name: stream.name, since, until });
    const { answer } = due.length ? await ask("sparks", due.map((stream) => fields(stream)).flat()) : {};
    for (const [name, line] of Object.entries(answer ?? {})) this.lines.set(name, { ...line, fetched: now() });
    if (!answer) return;
    this.draw();
    this.fetchMissingLines();
  }

  draw() {
    if (!this.answer) return;
    const { total, states, calling, calls, matching, first, streams } = this.answer;
    const several = (n, one, many) => `${count(n)} ${n === 1 ? one : many}`;
    const verdict = calling
      ? `${several(calling, "stream needs", "streams need")} a person`
      : "No alarm needs a person";
    show(
      this.summary,
      h("h1", total ? verdict : "No streams yet"),
      h("p", total > 0 && several(total, "stream", "streams")),
      calling > 1 &&
        h("p.buttons", actButton("button", "Acknowledge all", { stream: ALL_STREAMS, action: "acknowledge" })),
    );

    const shown = this.allCalls ? calls : calls.slice(0, FEW_CALLS);
    const title = ({ name }) => h("a", { href: link({ stream: name }) }, name);
    show(
      this.calls,
      shown.map((stream) => stream.alarms.filter(needsPerson).map((alarm) => alarmRow(stream, alarm, title(stream)))),
      calls.length > shown.length && h("button.more", `Show ${count(calls.length - shown.length)} more`),
    );

    const filter = (value, name, n) =>
      h("button", { value, "data-state": value, "aria-pressed": value === this.only }, name, h("b", count(n)));
    const offered = Object.entries(states).filter(([state, n]) => n || state === this.only);
    show(
      this.filters,
      filter("", "All", total),
      offered.map(([state, n]) => filter(state, STATE_NAMES[state], n)),
    );
    this.list.className = `streams ${total > MOST_CARDS ? "rows" : total <= MOST_LARGE_CARDS ? "large" : ""}`;
    this.list.style.cssText = `--first: ${first}; --matching: ${matching}`;
    const names = streams.map(({ name }) => name);
    show(
      this.list,
      streams.map((stream) => streamCard(stream, names, this.lines.get(stream.name))),
    );
    show(this.end, !matching && (total ? "No stream matches." : "They appear here as soon as the daemon has any."));
  }
}
