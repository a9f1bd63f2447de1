// The frame of the live pages: which page the address names, and how the daemon itself is.

const PAGES = { stream: StreamPage, compare: ComparePage, events: EventsPage };

const main = $("main");
const daemonPoll = new Poll(fetchDaemon, () => 1, 3);
let page, daemon;
let overview; // kept, so that going back finds it as it was left

function navigate() {
  for (const poll of page?.polls ?? []) poll.stop();
  page?.destroy?.();
  if (page instanceof OverviewPage)
    overview = { answer: page.answer, lines: page.lines, scroll: scrollY, hash: page.hash };
  const name = Object.keys(PAGES).find((name) => address().has(name));
  page = name ? new PAGES[name]() : new OverviewPage();
  const resumed = overview?.hash === location.hash ? overview : {};
  main.replaceChildren(...Object.assign(page, resumed).parts);
  page.draw();
  scrollTo(0, resumed.scroll ?? 0);
  const tab = (href, text, current) => h("a", { href, "aria-current": current ? "page" : "false" }, text);
  show($("#pages"), tab("#", "All streams", !name), tab("#events", "Events", name === "events"));
  refresh();
}

function refresh() {
  for (const poll of [daemonPoll, ...page.polls]) poll.refresh();
}

async function fetchDaemon() {
  daemon = (await ask("daemon")).answer;
  const ahead = daemon?.now - Date.now() / 1000;
  if (ahead > daemonAhead || ahead < daemonAhead - 5) daemonAhead = ahead; // a slow answer only makes it seem smaller
  const noBroker = "The daemon is not connected to its broker, so no readings arrive.";
  const [state, name, problem] = !daemon
    ? ["fault", "Offline", "The daemon does not answer. What you see is old; the page will catch up when it is back."]
    : daemon.connected
      ? [daemon.problem ? "degraded" : "ok", "Live", daemon.problem]
      : ["degraded", "No broker", daemon.problem ?? noBroker];
  show($("#link"), h("span.pill", { "data-state": state }, name));
  show($("#problem"), problem && h("p", { "data-state": state }, problem));
  show(
    $("#notices"),
    daemon?.notices.map((notice) => h("p.note", notice)),
  );
  main.classList.toggle("old", !daemon);
  document.title =
    (daemon?.calling ? `(${daemon.calling}) ` : "") + [page.title, "streamsde"].filter(Boolean).join(" · ");
}

history.scrollRestoration = "manual";
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
setInterval(() => document.hidden || page.draw(), 1000); // ages and countdowns run on, whatever the daemon does
setInterval(() => document.hidden && daemonPoll.refresh(), 30_000); // a hidden tab's title still counts the alarms
handleActs(refresh);
navigate();
