// The form that asks what a stream would do if its inputs were set to other values from now on.

const INPUT_FIELD = "input.";

class WhatIf {
  /** `changed` is called when the question is. */
  constructor(changed) {
    this.fields = h("div.fields");
    this.result = h("div", { role: "status" });
    const buttons = h("p.buttons", h("button.primary", "Forecast"), h("button", { type: "reset" }, "Clear"));
    this.element = h("form.what-if", h("h3", "What if, from now on"), this.fields, buttons, this.result);
    this.question = [...address()].filter(([name]) => name.startsWith(INPUT_FIELD));
    const put = (question) => {
      Object.assign(this, { question, answer: null, error: null });
      rewriteAddress((name) => name.startsWith(INPUT_FIELD), question);
      changed();
    };
    this.element.onsubmit = (event) => {
      event.preventDefault();
      put([...new FormData(this.element)].filter(([, value]) => value));
    };
    this.element.onreset = () => put([]);
  }

  /** `query` is that of the stream's own forecast. */
  async ask(query) {
    const { question } = this;
    const { answer, error } = question.length ? await ask("v1/forecast", [...query, ...question]) : {};
    if (question === this.question) Object.assign(this, { answer, error });
  }

  draw(stream, inputs) {
    const names = Object.keys(inputs);
    this.element.hidden = !names.length || isMute(stream);
    if (names.length !== this.fields.children.length) {
      const field = (name) => h("label", name, h("input", { name: INPUT_FIELD + name, type: "number", step: "any" }));
      this.fields.replaceChildren(...names.map(field));
      for (const input of this.inputs()) input.value = new Map(this.question).get(input.name) ?? "";
    }
    this.inputs().forEach((input, k) => (input.placeholder = `${plain(inputs[names[k]].findLast(known), 4)} now`));
    show(this.result, this.error && h("p.complaint", this.error), this.answer && this.outcome(stream));
  }

  inputs() {
    return this.fields.querySelectorAll("input");
  }

  outcome(stream) {
    const { time, mean, lo, hi, thresholds } = this.answer;
    const value = withUnit(banded(stream, mean.at(-1), lo.at(-1), hi.at(-1)), stream.unit);
    const crossings = limits(stream).map(({ name, rule }) => {
      const { past, left, when } = passing({ time: time[0], thresholds }, name) ?? {};
      return h("p", `${name}: ${rule} ${past ? "now" : left ? `${left}, ${when}` : "is not foreseen"}`);
    });
    return [h("p", `At ${clockTime(time.at(-1))}: ${value}`), crossings];
  }
}
