// How a plot writes its times. A clock has `write(time, decimals)`, and `present()`, where the future begins.

/** A date and a time, for a zone that is `offset` seconds ahead of UTC. Decimals that are all zero are left out. */
function dateAndTime(time, offset, decimals = 0) {
  const written = new Date(Math.round(1000 * (time + offset))).toISOString().replace("T", " ");
  return written.slice(0, 20 + decimals).replace(/\.0*$/, "");
}

/** The clock of a record, with its zone's `name` and `offsets`. Without a zone its times are not dates. */
function recordClock(zone, end) {
  const present = () => end;
  if (!zone) return { dated: false, present, write: (time) => `t = ${plain(time, 9)} s` };
  const offset = (time) => (zone.offsets.findLast(([from]) => from <= time) ?? zone.offsets[0])[1];
  return {
    dated: true,
    zone: zone.name,
    present,
    tzDate: (time) => uPlot.tzDate(new Date(1000 * (time + offset(time))), "Etc/UTC"),
    write: (time, decimals) => dateAndTime(time, offset(time), decimals),
  };
}
