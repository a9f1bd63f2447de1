// The times of a record, as they are written.

/** How to write the times of a record. Those near zero, or beyond any calendar, are not dates. */
function clock(first, timeZone) {
  const dated = Math.abs(first) >= YEAR && Math.abs(first) < 10_000 * YEAR;
  const format = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium", timeZone });
  const write = (time) => (dated ? format.format(time * 1000) : `t = ${plain(time, 9)} s`);
  const period = (from, to) => (dated ? `${write(from)} to ${write(to)}` : duration(to - from));
  return { dated, timeZone, write, period };
}
