// The plots, drawn by uPlot in the colours of the style sheet.

const FONT = `12px ${getComputedStyle(document.body).fontFamily}`;
const colour = (name) => () => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const line = (name, width = 1.5, more = {}) => ({ stroke: colour(name), width, points: { show: false }, ...more });
const WIDEN_GAPS = 2; // for uPlot.join: a blank covers the times of other tables around it
const EDGE = { width: 0, points: { show: false } };

// For each step between ticks: its format, then what is added when the year, month, day, hour, minute or second turns.
const DAY = "\n{D} {MMM}";
const DATE_TICKS = [
  [YEAR, "{YYYY}", null, null, null, null, null, null, 1],
  [28 * 86400, "{MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [86400, "{D} {MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [60, "{HH}:{mm}", DAY, null, DAY, null, null, null, 1],
  [1, "{HH}:{mm}:{ss}", DAY, null, DAY, null, null, null, 1],
  [0.001, ":{ss}.{fff}", "\n{HH}:{mm}", null, null, null, "\n{HH}:{mm}", null, 1],
];

// For times that are not dates: steps in seconds, and then in hours and days.
const decades = (from, to) =>
  Array.from({ length: to - from }, (_, k) => [1, 2, 5].map((m) => +`${m}e${from + k}`)).flat();
const ELAPSED_AXIS = {
  incrs: [...decades(-9, 3), 1000, ...[1, 2, 6, 12].map((n) => n * 3600), ...decades(0, 12).map((n) => n * 86400)],
  values(_, times, __, ___, step) {
    const [unit, size] = step >= 86400 ? ["d", 86400] : step >= 3600 ? ["h", 3600] : ["s", 1];
    return times.map((time) => `${plain(time / size)} ${unit}`);
  },
};

/**
 * A plot that fills `host`, and follows its size, the colour scheme and the printer.
 * `tip(index)` fills the box by the pointer. `under` and `draw` paint below and above the series, in CSS pixels.
 * `zoom` is given the span that the user asks for, or null to go back.
 */
function plot(host, { series, bands, time, xRange, yRange, xTitle, yTitle, tip, under, draw, zoom }) {
  const ticks = (_, values) => values.map((value) => plain(value));
  const axis = (label) => ({
    font: FONT,
    stroke: colour("muted"),
    ticks: { show: false },
    grid: { stroke: colour("grid"), width: 1 },
    values: ticks,
    ...(label && { label, labelFont: FONT, labelSize: 18 }),
  });
  const box = h("div.tip", { hidden: "" });
  const size = () => ({ width: host.clientWidth, height: host.clientHeight });
  const chart = new uPlot(
    {
      ...size(),
      pxAlign: 0,
      padding: [10, 16, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false }, bind: { dblclick: () => null } },
      tzDate: time?.tzDate,
      scales: { x: { time: Boolean(time?.dated), range: xRange }, y: { range: yRange } },
      axes: [
        {
          ...axis(xTitle),
          space: 80,
          size: 28,
          ...(time?.dated ? { size: 42, values: DATE_TICKS } : time && ELAPSED_AXIS),
        },
        {
          ...axis(yTitle),
          space: 34,
          size: (_, values) => 14 + 7 * Math.max(5, ...(values ?? []).map((v) => v.length)),
        },
      ],
      series: [{}, ...series],
      bands,
      hooks: {
        drawAxes: [(u) => under && inCssPixels(u, under)],
        draw: [(u) => draw && inCssPixels(u, draw)],
        setCursor: [(u) => placeTip(u, box, known(u.cursor.idx) ? tip(u.cursor.idx) : null)],
      },
    },
    [[], ...series.map(() => [])],
    host,
  );
  chart.over.append(box);
  if (zoom) zoomByHand(chart, zoom);
  // A printer takes the page as it is when its media query changes, so this is drawn at once.
  const fit = () => host.clientWidth && chart.batch(() => chart.setSize(size()));
  const resizing = new ResizeObserver(fit);
  const media = ["(prefers-color-scheme: dark)", "print"].map((query) => matchMedia(query));
  resizing.observe(host);
  for (const each of media) each.onchange = fit;
  chart.hooks.destroy = [() => (resizing.disconnect(), media.forEach((each) => (each.onchange = null)))];
  return chart;
}

function inCssPixels(u, draw) {
  u.ctx.save();
  u.ctx.translate(u.bbox.left, u.bbox.top);
  u.ctx.scale(uPlot.pxRatio, uPlot.pxRatio);
  u.ctx.font = FONT;
  draw(u, u.bbox.width / uPlot.pxRatio, u.bbox.height / uPlot.pxRatio);
  u.ctx.restore();
}

function placeTip(u, box, content) {
  box.hidden = !content;
  if (!content) return;
  const [title, ...rows] = present([content]);
  show(
    box,
    h("b", title),
    rows.map(({ name, text }) => h("div", h("span", name), text)),
  );
  const { left } = u.cursor;
  box.style.left = `${Math.max(0, left > u.over.clientWidth / 2 ? left - box.offsetWidth - 12 : left + 12)}px`;
}

function extent(values) {
  return values.filter(known).reduce(([lo, hi], v) => [Math.min(lo, v), Math.max(hi, v)], [Infinity, -Infinity]);
}

/** A range for all of `main`, and for as much of `extra` as leaves the main values a fair part of the plot. */
function fairRange(main, extra, reach) {
  let [lo, hi] = extent(main.some(known) ? main : extra);
  if (lo > hi) return [0, 1];
  const span = Math.max(hi - lo, Math.abs(hi) * 1e-9) || 1;
  const [extraLo, extraHi] = extent(extra);
  const room = hi > lo ? reach * span : Math.abs(hi) / 10 || 1;
  [lo, hi] = [Math.min(lo, Math.max(extraLo, lo - room)), Math.max(hi, Math.min(extraHi, hi + room))];
  const margin = 0.07 * (hi - lo > span / 2 ? hi - lo : room);
  return [lo - margin, hi + margin];
}

function dot({ ctx }, x, y, radius, fill, stroke) {
  ctx.beginPath();
  ctx.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(ctx, { fillStyle: colour(fill)(), strokeStyle: colour(stroke)(), lineWidth: 1.5 });
  ctx.setLineDash([]);
  ctx.fill();
  ctx.stroke();
}

function rule({ ctx }, from, to, stroke, dash) {
  ctx.beginPath();
  ctx.moveTo(...from);
  ctx.lineTo(...to);
  Object.assign(ctx, { strokeStyle: colour(stroke)(), fillStyle: colour(stroke)(), lineWidth: 1 });
  ctx.setLineDash(dash);
  ctx.stroke();
}

/** Text that can be read over lines. */
function label({ ctx }, text, x, y, fill, textAlign = "left") {
  Object.assign(ctx, { fillStyle: colour(fill)(), strokeStyle: colour("card")(), lineWidth: 4, lineJoin: "round" });
  Object.assign(ctx, { textAlign, textBaseline: "bottom" }).setLineDash([]);
  ctx.strokeText(text, x, y);
  ctx.fillText(text, x, y);
}

/** Tint the plot between two times. A short stretch is widened until it can be seen. */
function shade(u, from, to, fill, top = 0, height = u.bbox.height / uPlot.pxRatio) {
  const { min, max } = u.scales.x;
  if (to < min || from > max) return;
  const [left, right] = [Math.max(from, min), Math.min(to, max)].map((time) => u.valToPos(time, "x"));
  u.ctx.fillStyle = colour(fill)();
  u.ctx.fillRect(left, top, Math.max(2, right - left), height);
}

/** A plot's key, from `[mark, name]`. */
const key = (...entries) =>
  h(
    "p.key",
    entries.map(([mark, name]) => h("span", h(`i.${mark}`), name)),
  );
