"""Which shard has a stream, and how shards divide a state folder."""

import re
from collections import Counter
from hashlib import blake2s
from pathlib import Path
from typing import NamedTuple

from streamsde.errors import StreamsdeError, UsageError
from streamsde.store.alarms import gravest_first
from streamsde.store.database import FILE, back_up, check_backup_target
from streamsde.store.lock import is_locked
from streamsde.store.notifications import read_notifications
from streamsde.store.status_file import Report, current_report

DRAFT, COMMITTED = "resharding", "resharded"  # where a move builds its new folders, and where they wait once whole

_FOLDER = re.compile(r"shard-(\d+)-of-(\d+)")
_SUFFIXES = re.compile(r"(__[0-9a-f]{8})+$")


class Shard(NamedTuple):
    """The share numbered `number`, from 0, of `total`."""

    number: int
    total: int

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    def owns(self, stream: str) -> bool:
        return self.total == 1 or owner(stream, self.total) == self

    def folder(self, state: Path) -> Path:
        return state if self == WHOLE else state / f"shard-{self.number}-of-{self.total}"


WHOLE = Shard(0, 1)


def all_shards(total: int) -> list[Shard]:
    return [Shard(number, total) for number in range(total)]


def owner(channel: str, total: int) -> Shard:
    """Rendezvous hashing. State folders are divided by it, so it can never change.

    Streams that wanted one name, and got suffixes, share a shard, which can therefore name them by itself.
    """
    key = _SUFFIXES.sub("", channel.partition("/")[0])
    return Shard(max(range(total), key=lambda number: blake2s(f"{number}/{key}".encode()).digest()), total)


def shards_in(state: Path) -> dict[Shard, Path]:
    """The folder of each shard that has state here. `state` may also be one shard's own folder."""
    found = {shard: path for path in sorted(state.glob("shard-*/")) if (shard := _named(path))}
    if (state / FILE).exists():
        found[_named(state.resolve()) or WHOLE] = state
    return dict(sorted(found.items()))


def _named(folder: Path) -> Shard | None:
    match = _FOLDER.fullmatch(folder.name)
    return Shard(int(match[1]), int(match[2])) if match else None


def made_for(state: Path) -> int | None:
    """The number of shards that a state folder was made for, unless it is new."""
    totals = {shard.total for shard in shards_in(state)}
    if len(totals) > 1:
        names = ", ".join(FILE if path == state else path.name for path in shards_in(state).values())
        raise UsageError(f"{state} holds state for different numbers of shards ({names}); move out all but one set")
    return min(totals, default=None)


def check_divided(state: Path, total: int) -> None:
    """Refuse a state folder in which `total` shards would not find what their streams have learned."""
    check_not_a_shards(state)
    _check_at_rest(state)
    if (found := made_for(state)) and found != total:
        was = "one daemon" if found == 1 else f"{found} shards"
        raise UsageError(
            f"the state in {state} was made for {was}. Run it {flags_for(found)}, or move its streams first: "
            f"`streamsde reshard {total}`, with the same -c, topics, --broker and --state as here"
        )


def flags_for(total: int) -> str:
    return "without --workers or --shard" if total == 1 else f"with --workers {total} or --shard K/{total}"


def check_not_a_shards(state: Path) -> None:
    if shard := _named(state.resolve()):
        raise UsageError(f"{state} belongs to shard {shard}; give the folder above it as the state folder")


def check_complete(state: Path, total: int) -> None:
    """Refuse a state folder that holds the streams of only some shards."""
    found = shards_in(state)
    missing = [shard.folder(state).name for shard in all_shards(total) if shard not in found]
    if missing and any((folder / FILE).exists() for folder in found.values()):
        raise UsageError(
            f"{state} lacks {', '.join(missing)}; copy each here, or make it as an empty folder "
            "if its streams are to start afresh"
        )


def _check_at_rest(state: Path) -> None:
    if (state / DRAFT).exists() or (state / COMMITTED).exists():
        raise UsageError(
            f"the streams in {state} are being moved, or a move was cut short; `streamsde reshard` again finishes it"
        )


def folders_to_read(state: Path) -> dict[Shard, Path]:
    _check_at_rest(state)
    return shards_in(state) if made_for(state) else {WHOLE: state}


def folder_of(channel: str, state: Path) -> Path:
    folders = folders_to_read(state)
    if (shard := owner(channel, min(folders).total)) not in folders:
        raise StreamsdeError(f"a stream {channel!r} would belong to shard {shard}, which has no folder in {state}")
    return folders[shard]


def back_up_shards(state: Path, target: Path) -> None:
    check_backup_target(target)
    for shard, folder in folders_to_read(state).items():
        back_up(folder, shard.folder(target))


def joint_report(state: Path) -> Report:
    """The reports of the shards that have a folder here, as one."""
    folders = folders_to_read(state)
    if len(folders) == 1:
        return current_report(*folders.values())
    reports, problems = [], []
    for shard, folder in folders.items():
        try:
            reports.append(report := current_report(folder))
            problem = report.problem if report.running else "it is not running"
        except StreamsdeError:
            problem = "it has not started"
        problems += [f"shard {shard}: {problem}"] if problem else []
    if not reports:
        return current_report(state)  # which says that there is none
    if is_locked(state):  # by a supervisor, which notifies for its workers
        problems += filter(None, [read_notifications(state).problem])
    counters: Counter[str] = Counter()
    for report in reports:
        counters.update(report.counters)
    return Report(
        written=min(report.written for report in reports),
        connected=all(report.connected for report in reports),
        problem="; ".join(problems) or None,
        counters=dict(counters),
        streams=[status for report in reports for status in report.streams],
        running=any(report.running for report in reports),
        notices=list(dict.fromkeys(notice for report in reports for notice in report.notices)),
        alarms=gravest_first(alarm for report in reports for alarm in report.alarms),
        silences={name: silence for report in reports for name, silence in report.silences.items()},
    )
