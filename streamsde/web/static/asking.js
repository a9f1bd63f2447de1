// Asking the daemon. Each kind of question goes one at a time, so a slow or hidden page only asks less often.

const TIMEOUT_MS = 20_000;
const REST = 20; // after an answer, the daemon is left alone for this many times as long as it took
const LONGEST_PAUSE = 30; // seconds

let daemonAhead = 0; // seconds by which the daemon's clock leads the browser's
const now = () => Date.now() / 1000 + daemonAhead;

/** Gives `{answer}`, or `{error}` with the daemon's own words. */
async function ask(path, query, options) {
  try {
    const url = `api/${path}?${new URLSearchParams(query)}`;
    const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS), ...options });
    if (response.status === 401) location.reload();
    return response.ok ? { answer: await response.json() } : { error: (await response.text()).trim() };
  } catch {
    return { error: "The daemon does not answer." };
  }
}

/** Runs `question` over and over, at least `pause()` seconds apart, while the page can be seen. */
class Poll {
  constructor(question, pause, longest = LONGEST_PAUSE) {
    Object.assign(this, { question, pause, longest });
  }

  /** Ask at once, or as soon as the question under way is answered. */
  async refresh() {
    clearTimeout(this.timer);
    this.again = this.busy;
    if (this.busy || this.stopped) return;
    this.busy = true;
    const started = performance.now();
    await this.question().catch(reportError);
    this.busy = false;
    const rest = (REST * (performance.now() - started)) / 1000;
    const seconds = this.again ? 0.05 : Math.min(this.longest, Math.max(this.pause(), rest));
    this.timer = setTimeout(() => document.hidden || this.refresh(), 1000 * seconds);
  }

  stop() {
    this.stopped = true;
    clearTimeout(this.timer);
  }
}

/** What the page shows is in its address, after the #. */
const address = () => new URLSearchParams(location.hash.slice(1));
const link = (fields) => `#${new URLSearchParams(fields)}`.replaceAll("%3A", ":").replace(/=(?=&|$)/g, "");

/** Replace the fields whose names `isReplaced` picks, without leaving the page. */
function rewriteAddress(isReplaced, fields) {
  history.replaceState(null, "", link([...[...address()].filter(([name]) => !isReplaced(name)), ...fields]));
}

/** The question for a sensor's line, with about a point for each pixel. */
function lineQuery(name, [since, until], host) {
  return { name, since, until, points: Math.min(2000, Math.max(400, Math.round(1.3 * host.clientWidth))) };
}
