// The log of alarms and of what people did about them, the latest first.

const EVENTS_AT_FIRST = 200;
const MOST_EVENTS = 20_000;
const EVENT_FILTERS = new Map([
  ["", ["All", () => true]],
  ["alarm", ["Alarms and warnings", ({ kind, action }) => !action && kind !== "unusual"]],
  ["notice", ["Unusual", ({ kind, action }) => !action && kind === "unusual"]],
  ["person", ["People", ({ action }) => action]],
]);

function actionWords(done) {
  const { action, time, until } = done;
  const silence = until > time ? `Silenced until ${clockTime(until)}` : "Silence ended";
  return { acknowledge: "Acknowledged", silence, note: "Noted" }[action] + remark(done);
}

/** It leads to the stream's plot of the time around it. */
function eventRow(event) {
  const { stream, time, since, state, action } = event;
  const start = Math.min(since ?? time, time);
  const room = Math.max(1800, time - start);
  const lasted = state === "clear" && time > start && ` (after ${duration(Math.round(time - start))})`;
  return h(
    "a.event",
    { href: link([["stream", stream], ...spanFields([start - 2 * room, time + room].map(Math.round))]) },
    h("time", { datetime: iso(time) }, toSecond(time)),
    action ? h("span.pill", { "data-state": "" }, "Person") : pill(state),
    h("b", stream, event.kind === "threshold" && h("span.note", ` ${event.name}`)),
    h("p", action ? actionWords(event) : [event.reason, lasted]),
  );
}

class EventsPage {
  title = "Events";
  limit = EVENTS_AT_FIRST;

  constructor() {
    this.stream = address().get("events");
    this.only = EVENT_FILTERS.has(address().get("only")) ? address().get("only") : "";
    this.span = new Span(
      () => ({ first: 0, suitable: 7 * 86400 }),
      () => this.draw(),
      () => this.polls[0].refresh(),
    );
    this.polls = [
      new Poll(
        () => this.fetch(),
        () => 2,
      ),
    ];
    [this.filters, this.list, this.end] = [h("div.filters"), h("div.stack.events"), h("p.end")];
    const scope = this.stream && h("a", { href: link({ stream: this.stream }) }, this.stream);
    const heading = h("div.heading", h("h1", "Events", scope && [" of ", scope]), h("p.hint", `Times are in ${ZONE}`));
    this.parts = [heading, h("div.toolbar", this.filters, this.span.element), this.list, this.end];
    this.filters.onclick = ({ target }) => {
      this.only = target.closest("button")?.value ?? this.only;
      rewriteAddress((name) => name === "only", this.only ? [["only", this.only]] : []);
      this.draw();
    };
    this.end.onclick = ({ target }) => {
      if (target.matches("button")) this.limit = Math.min(MOST_EVENTS, 4 * this.limit);
      this.polls[0].refresh();
    };
  }

  async fetch() {
    const [since, until] = this.span.times().map((time) => iso(Math.max(0, time)));
    const query = { stream: this.stream, since, limit: this.limit, ...(this.span.fixed && { until }) };
    const { answer, error } = await ask("v1/events", query);
    Object.assign(this, { events: answer?.reverse() ?? this.events, error });
    this.draw();
  }

  draw() {
    const { events = [] } = this;
    const filter = ([value, [name, test]]) =>
      h(
        "button",
        { value, "data-state": value, "aria-pressed": value === this.only },
        name,
        h("b", count(events.filter(test).length)),
      );
    show(this.filters, [...EVENT_FILTERS].map(filter));
    this.span.draw();
    const days = new Map();
    for (const event of events.filter(EVENT_FILTERS.get(this.only)[1])) {
      const day = `${toDay(event.time)} ${fullTime(event.time).slice(0, 4)}`;
      (days.get(day) ?? days.set(day, []).get(day)).push(eventRow(event));
    }
    show(
      this.list,
      [...days].map(([day, rows]) => h("section.card", h("h2", day), rows)),
    );
    const more = events.length >= this.limit && [
      `These are the latest ${count(events.length)}. `,
      this.limit < MOST_EVENTS && h("button", "Show more"),
    ];
    show(this.end, this.error || more || (this.events && !days.size && "Nothing of the kind happened in this span."));
  }
}
