"""Scores the alarms with their defaults: on simulated apparatus, and on public recordings if DATA is given.

PYTHONPATH=tests python benchmarks/alarms.py [DATA]

DATA holds CSV files with a time column `t`: healthy streams in long/, the Numenta Anomaly Benchmark's real files in
faults/nab/ (`value`, `window`), and the Skoltech Anomaly Benchmark in faults/skab/ (eight sensors, `anomaly`).
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from support.alarms import days_raised, events_of, of_kind
from support.cabinets import CABINETS, DAY, HOUR, MINUTE, MONDAY, Cabinet, dewar, disk

from streamsde import Forecaster

SEEDS = range(2000, 2008)  # no constant was chosen on these
LEARNING = 3  # days, whose pages are counted apart
FALSE_NOTICE = 0.11  # its cost in NAB's standard profile, where a missed fault costs 1
SKAB_TRAINING = 400  # readings that the benchmark does not score


def plain_pages(times, past, delay):
    """The days on which the readings had been past a level for the delay."""
    began = np.maximum.accumulate(np.where(past & ~np.roll(past, 1), times, times[0]))
    overdue = past & (times - began >= delay)
    return (times[overdue & ~np.roll(overdue, 1)] - MONDAY) / DAY


def judge(pages, deaths):
    """The false pages, and the minutes after which each failure was paged."""
    pairs = list(zip(pages, deaths, strict=True))
    false = sum(int(np.sum((days > LEARNING) & (days < death))) for days, death in pairs)
    return false, [min(days[days >= death] - death, default=np.inf) * DAY / MINUTE for days, death in pairs]


def best_plain_limit(cabinet, records, deaths, most_false):
    """The least median delay of any level and delay that raise no more false pages, chosen with hindsight."""
    best = np.inf
    for share, minutes in itertools.product((0.3, 0.5, 0.7, 1.0), (0, 5, 10, 15, 20, 30, 45, 60)):
        past = [(values - cabinet.target) / (cabinet.limit - cabinet.target) > share for _, values in records]
        pages = [plain_pages(times, each, minutes * MINUTE) for (times, _), each in zip(records, past, strict=True)]
        false, delays = judge(pages, deaths)
        best = min(best, np.median(delays)) if false <= most_false else best
    return best


def cabinets():
    print(f"| Apparatus | Pages in its first {LEARNING} days | False pages later | Paged after (slowest) ", end="")
    print("| Best plain limit | Limit passed |\n|---|---|---|---|---|---|")
    for name, cabinet in CABINETS.items():
        seeds = SEEDS if cabinet.interval >= 30 else SEEDS[:2]
        deaths = [np.random.default_rng(seed).uniform(12, 19) for seed in seeds]
        records = [cabinet.varied(s).record(s, day + 0.3, dies=day) for s, day in zip(seeds, deaths, strict=True)]
        pages = [days_raised(events_of(*record, **cabinet.threshold), "threshold") for record in records]
        false, delays = judge(pages, deaths)
        last_inside = [
            t[(values - cabinet.target) / (cabinet.limit - cabinet.target) <= 1][-1] for t, values in records
        ]
        passed = np.median(np.array(last_inside) - MONDAY - np.array(deaths) * DAY) / MINUTE
        print(
            f"| {name} | {np.mean([np.sum(days <= LEARNING) for days in pages]):.1f} "
            f"| {false} in {sum(deaths) - LEARNING * len(deaths):.0f} days "
            f"| {np.median(delays):.0f} ({max(delays):.0f}) min "
            f"| {best_plain_limit(cabinet, records, deaths, false):.0f} min | {passed:.0f} min |"
        )


def vessels():
    cases = {
        "A dewar whose refill is forgotten": (lambda seed: dewar(seed, 42, forgotten=30), 30, {"below": 20}),
        "A disk whose logs are no longer rotated": (lambda seed: disk(seed, 11, stuck=10), 10, {"above": 90}),
    }
    for name, (record, neglected, threshold) in cases.items():
        found = [of_kind(events_of(*record(seed), **threshold), "threshold") for seed in SEEDS]
        false = sum(int(np.sum(days_raised(events, "threshold") < neglected)) for events in found)
        leads = [(events[-1].time - events[-1].since) / HOUR for events in found]
        print(f"{name}: {false} false pages, and a warning {min(leads):.1f} to {max(leads):.1f} h before the alarm.")


def weakening(start=14):
    leads, needless, weeks = [], 0, 4
    for seed in SEEDS:
        cabinet = Cabinet().varied(seed)
        times, values = cabinet.record(seed, 45, weakens=start)
        lost = plain_pages(times, values > cabinet.limit, 2 * HOUR)[0]
        noticed = days_raised(events_of(times, values, **cabinet.threshold), "unusual")
        leads.append(lost - min(noticed[noticed > start], default=lost))
        healthy = events_of(*cabinet.record(seed, 7 * (weeks + 1)), **cabinet.threshold)
        needless += int(np.sum(days_raised(healthy, "unusual") > 7))
    print(f"A weakening compressor is noticed {min(leads):.0f} to {max(leads):.0f} days before it loses the limit.")
    print(f"Healthy freezers raise {needless} notices in {weeks * len(SEEDS)} weeks, after their first.")


def unusual_events(table, sensors):
    """Through the whole engine, which also refuses readings that are missing or out of order."""
    stream = Forecaster("level", outputs=list(sensors))
    for time, *values in zip(*(table[name].tolist() for name in ("t", *sensors)), strict=True):
        for sensor, value in zip(sensors, values, strict=True):
            stream.update(time, value, output=sensor)
    return of_kind(stream.events(), "unusual")


def notice_times(table, sensor):
    return [event.time for event in unusual_events(table, [sensor]) if event.state == "notice"]


def tables(folder):
    return (np.genfromtxt(file, delimiter=",", names=True) for file in sorted(folder.glob("*.csv")))


def healthy_streams(folder):
    counts, weeks = np.transpose(
        [
            (len(notice_times(table, sensor)), np.ptp(table["t"]) / (7 * DAY))
            for table in tables(folder)
            for sensor in table.dtype.names[1:]
        ]
    )
    mean, most = counts.sum() / weeks.sum(), max(counts / weeks)
    print(f"{len(counts)} healthy real sensors raise {mean:.2f} notices a week each, and {most:.1f} at most.")


def nab(folder):
    """A notice counts for more the earlier it comes in a fault's window, and costs less just after one."""

    def sigmoid(position):
        return -np.tanh(2.5 * position)

    earned = faults = 0
    for table in tables(folder):
        first_scored = min(int(0.15 * len(table)), 750)
        rows = np.searchsorted(np.maximum.accumulate(table["t"]), notice_times(table, "value"))
        rows = rows[(rows >= first_scored) & (rows < len(table))]
        windows = np.flatnonzero(np.diff(table["window"], prepend=0, append=0)).reshape(-1, 2)
        for start, end in windows[windows[:, 1] > first_scored]:
            inside = rows[(start <= rows) & (rows < end)]
            earned += sigmoid((inside[0] - end) / (end - start)) / sigmoid(-1) if len(inside) else -1
            faults += 1
        for row in rows[table["window"][rows] == 0]:
            after = [(row - end + 1) / (end - start - 1) for start, end in windows if end <= row]
            earned += FALSE_NOTICE * sigmoid(after[-1] if after else np.inf)
    print(f"NAB, real files, standard profile: {100 * (earned + faults) / (2 * faults):.1f}.")


def skab(folder):
    flagged, faulty = [], []
    for table in tables(folder):
        standing = np.zeros(len(table), int)
        for event in unusual_events(table, table.dtype.names[1:9]):
            standing[table["t"] >= event.time] += -1 if event.state == "clear" else 1
        flagged.append(standing[SKAB_TRAINING:] > 0)
        faulty.append(table["anomaly"][SKAB_TRAINING:] > 0)
    flagged, faulty = np.concatenate(flagged), np.concatenate(faulty)
    f1 = 2 * np.sum(flagged & faulty) / (flagged.sum() + faulty.sum())
    print(f"SKAB: F1 {f1:.3f}, with {flagged[~faulty].mean():.1%} false alarms.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path)
    data = parser.parse_args().data
    cabinets()
    print()
    vessels()
    weakening()
    if data:
        healthy_streams(data / "long")
        nab(data / "faults/nab")
        skab(data / "faults/skab")


if __name__ == "__main__":
    main()
