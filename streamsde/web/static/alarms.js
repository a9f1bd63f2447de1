// The alarms that stand, and the buttons that acknowledge and silence them.

const ALL_STREAMS = "*";
const NAME_KEY = "streamsde-name";

const needsPerson = (alarm) => alarm.state !== "notice" && !alarm.acknowledged && !alarm.silenced;
const alarmName = ({ kind, name }) => ({ threshold: name, sensor: "sensor", unusual: "unusual" })[kind];
const remark = ({ by, note }) => [by && ` by ${by}`, note && `: “${note}”`].filter(Boolean).join("");
const actButton = (selector, name, act) => h(selector, { "data-act": JSON.stringify(act) }, name);

/** An alarm as it stands now. Its own reason is as it was when its state last changed. */
function alarmHeadline(stream, alarm) {
  if (alarm.kind === "sensor") return isMute(stream) ? reason(stream) : "the sensor is silent or at fault";
  const limit = alarm.kind === "threshold" && limits(stream).find(({ name }) => name === alarm.name);
  if (!limit) return alarm.reason;
  const { past, left, when } = passing(prediction(stream), alarm.name) ?? {};
  const foreseen = alarm.state === "warning" && left && (past ? " now" : ` ${left}, ${when}`);
  return `${alarm.name}: ${limit.rule}${foreseen || (alarm.state === "warning" ? " is foreseen" : "")}`;
}

/** `title` names the stream, where the page does not. */
function alarmRow(stream, alarm, title) {
  const { kind, name, since, acknowledged } = alarm;
  const about = { stream: stream.name };
  const told = kind === "unusual" || (kind === "sensor" && isMute(stream));
  const why = !told && `At ${clockTime(alarm.time)}: ${alarm.reason}. `;
  const began = `Began ${ago(since ?? alarm.time)}.`;
  const seen = acknowledged && ` Acknowledged at ${clockTime(acknowledged.time)}${remark(acknowledged)}`;
  return h(
    needsPerson(alarm) ? "div.standing.calls" : "div.standing",
    { "data-state": alarm.state },
    pill(alarm.state),
    h("div", h("p.headline", title, alarmHeadline(stream, alarm)), h("p.note", why, began, seen)),
    h(
      "p.buttons",
      !acknowledged && actButton("button", "Acknowledge", { ...about, action: "acknowledge", kind, name, since }),
      title && silenceButton(stream),
    ),
  );
}

function silenceButton({ name, silence }) {
  const act = { stream: name, action: "silence" };
  return silence ? actButton("button", "End the silence", { ...act, seconds: 0 }) : actButton("button", "Silence", act);
}

const silenceNote = ({ silence }) => silence && `Silenced until ${clockTime(silence.until)}${remark(silence)}`;

/** Every button with an act opens the one dialog. `done` is called when the daemon has carried an act out. */
function handleActs(done) {
  const [dialog, form] = [$("dialog"), $("dialog form")];
  let act;
  document.addEventListener("click", ({ target }) => {
    if (!target.dataset?.act) return;
    act = JSON.parse(target.dataset.act);
    const starts = act.action === "silence" && act.seconds !== 0;
    const effect = starts
      ? "No notifications are sent meanwhile. Alarms still show here."
      : "Notifications are sent again.";
    const lapse = "An acknowledged alarm notifies nobody, unless it becomes graver. It stands until its cause is over.";
    show(
      $("h2", form),
      act.stream === ALL_STREAMS ? "Every alarm that stands" : act.stream,
      act.kind && `: ${alarmName(act)}`,
    );
    show($(".note", form), act.action === "silence" ? effect : lapse);
    show($(".primary", form), target.textContent);
    show($(".complaint", form));
    form.seconds.parentNode.hidden = !starts;
    form.note.value = "";
    form.by.value = localStorage.getItem(NAME_KEY) ?? "";
    dialog.showModal();
  });
  form.cancel.onclick = () => dialog.close();
  form.onsubmit = async (event) => {
    event.preventDefault();
    localStorage.setItem(NAME_KEY, form.by.value);
    const body = JSON.stringify({ seconds: +form.seconds.value, note: form.note.value, by: form.by.value, ...act });
    $(".primary", form).disabled = true;
    const { error } = await ask("act", {}, { method: "POST", headers: { "Content-Type": "application/json" }, body });
    $(".primary", form).disabled = false;
    if (error) return show($(".complaint", form), error);
    dialog.close();
    done();
  };
}
