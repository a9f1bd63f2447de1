// Choosing a plot's span by mouse, touch and keyboard.

const LEAST_DRAG = 8; // pixels; less is a click or a tap
const KEYS_HINT = "Keys: + and − zoom, ← and → move, 0 goes back.";
const ZOOM_HINT = matchMedia("(pointer: coarse)").matches ? "Drag or pinch to zoom." : `Drag to zoom. ${KEYS_HINT}`;

const scaled = ([from, to], factor, centre = (from + to) / 2) => [from, to].map((t) => centre + factor * (t - centre));
const shifted = ([from, to], share) => [from, to].map((time) => time + share * (to - from));

const KEY_MOVES = {
  "+": (span) => scaled(span, 0.5),
  "=": (span) => scaled(span, 0.5),
  "-": (span) => scaled(span, 2),
  ArrowLeft: (span) => shifted(span, -0.25),
  ArrowRight: (span) => shifted(span, 0.25),
  0: () => null,
  Escape: () => null,
};

/** One pointer selects a span, and two hold their times as they move. `zoom` gets the span, or null to go back. */
function zoomByHand(chart, zoom) {
  const { over } = chart;
  const pointers = new Map(); // by id: where each went down, the time that was there, and where it is now
  let pinched = false;
  const span = () => [chart.scales.x.min, chart.scales.x.max];
  const xOf = (event) => Math.min(over.clientWidth, Math.max(0, event.clientX - over.getBoundingClientRect().left));
  const timeAt = (x) => chart.posToVal(x, "x");
  const select = (a, b) =>
    chart.setSelect({ left: Math.min(a, b), width: Math.abs(a - b), top: 0, height: over.clientHeight }, false);

  over.classList.add("zooms");
  Object.assign(over, { tabIndex: 0, role: "application", ariaLabel: `Plot. ${KEYS_HINT}` });
  over.onpointerdown = (event) => {
    if (event.button) return;
    const x = xOf(event);
    over.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, { start: x, time: timeAt(x), x });
    pinched = pointers.size > 1;
    select(0, 0);
  };
  over.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) return;
    pointers.get(event.pointerId).x = xOf(event);
    const [a, b] = pointers.values();
    if (!pinched) return select(a.start, a.x);
    const perPixel = b && (b.time - a.time) / (b.x - a.x);
    if (known(perPixel) && perPixel > 0) zoom([0, over.clientWidth].map((x) => a.time + (x - a.x) * perPixel));
  };
  over.onpointerup = over.onpointercancel = ({ pointerId, type }) => {
    const { start, time, x } = pointers.get(pointerId) ?? {};
    pointers.delete(pointerId);
    select(0, 0);
    if (type === "pointerup" && !pinched && Math.abs(x - start) >= LEAST_DRAG) zoom(extent([time, timeAt(x)]));
  };
  over.ondblclick = () => zoom(null);
  over.onwheel = (event) => {
    if (!event.ctrlKey) return; // a touchpad's pinch sets it too; a plain wheel scrolls the page
    event.preventDefault();
    zoom(scaled(span(), Math.min(1.5, Math.max(1 / 1.5, Math.exp(event.deltaY / 100))), timeAt(xOf(event))));
  };
  over.onkeydown = (event) => {
    if (!Object.hasOwn(KEY_MOVES, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    zoom(KEY_MOVES[event.key](span()));
  };
}
