"""A steady flow shares commits, and neither a lone reading nor a broker with a small window waits for them."""

import time
from collections import deque

import numpy as np
import pytest

from streamsde.daemon.commit_pace import CommitPace
from streamsde.errors import UsageError

WAIT = 0.25
STREAMS = "".join(f'[streams.s{number}]\ntopic = "s{number}"\n' for number in range(5))


def simulate(published, window=np.inf, wait=WAIT, size=30):
    """Gives each message's seconds from its publishing to its commit, and the number of commits."""
    pace, queue, waiting, delays = CommitPace(wait), deque(published), [], []
    count = commits = 0
    for now in np.arange(0, published[-1] + 2, 0.001).tolist():
        while queue and queue[0] <= now and len(waiting) < window:
            waiting.append(queue.popleft())
            count += 1
        if waiting and pace.delay(now, count, len(waiting), size * len(waiting)) <= 0:
            pace.note_commit(now)
            delays += [now - each for each in waiting]
            waiting, commits = [], commits + 1
    assert len(delays) == len(published)
    return np.array(delays), commits


def bursts(size, period):
    return np.arange(0, 30, period).repeat(size).tolist()


def random_flow(rate, seconds=30):
    return np.cumsum(np.random.default_rng(0).exponential(1 / rate, rate * seconds)).tolist()


@pytest.mark.parametrize(
    "published", [np.arange(0, 30, 0.02).tolist(), random_flow(50), random_flow(500), bursts(5, 0.1), bursts(10, 0.02)]
)
def test_a_steady_flow_makes_about_four_commits_a_second(published):
    delays, commits = simulate(published)
    assert 100 < commits < 150
    assert delays.max() < WAIT + 0.002


@pytest.mark.parametrize("published", [np.arange(0, 30, 0.3), np.arange(0, 30, 5).repeat(6) + np.arange(36) % 6 / 50])
def test_a_lone_reading_does_not_wait_nor_do_a_few_together(published):
    assert simulate(published.tolist())[0].max() < 0.002


def test_with_no_wait_nothing_waits():
    assert simulate(random_flow(50), wait=0)[0].max() < 0.002


def test_large_messages_do_not_wait():
    assert simulate(random_flow(50), size=40_000)[0].max() < 0.002


@pytest.mark.parametrize(("window", "rate"), [(1, 20), (10, 50), (10, 500), (20, 2000), (32, 200)])
def test_a_broker_with_a_small_window_is_not_held_back(window, rate):
    assert simulate(random_flow(rate, 10), window)[0].max() < 3 * WAIT


@pytest.fixture
def simulated(bench, monkeypatch):
    """Its timers follow its own clock."""
    monkeypatch.setattr(time, "monotonic", lambda: bench.now)
    return bench


def flow(bench, seconds, topics):
    """Fifty messages a second, with one always waiting when the daemon looks at its streams."""
    for step in range(50 * seconds):
        bench.put(topics[step % len(topics)], step % 7, after=0.02)
        bench.daemon.tick()
        yield bench.packet


async def test_a_message_is_acknowledged_only_with_its_shared_commit(simulated):
    bench = simulated.start(STREAMS)
    for packet in flow(bench, 10, ["s0"]):
        assert packet - 14 <= len(bench.link.acknowledged) == bench.daemon.journal.logs["s0"].committed
    assert 40 <= bench.db.execute("SELECT count(*) FROM tail").fetchone()[0] < 55


async def test_a_dead_sensor_is_noticed_among_a_steady_flow(simulated):
    bench = simulated.start(STREAMS)
    list(flow(bench, 5, ["s0", "s1"]))
    list(flow(bench, 12, ["s0"]))
    assert [(alarm.stream, alarm.kind) for alarm in bench.daemon.alarms.alarms] == [("s1", "sensor")]


async def test_an_idle_daemon_writes_only_its_status_once_an_hour(simulated):
    bench = simulated.start(STREAMS)
    list(flow(bench, 5, ["s0", "s1"]))

    def idle():
        statuses = set()
        for _ in range(400):
            bench.now += 20
            bench.daemon.tick()
            statuses.add((bench.state / "status").read_bytes())
        return bench.db.total_changes, len(statuses)

    changes, _ = idle()
    assert idle() == (changes, 3)


async def test_a_long_wait_is_refused(bench):
    with pytest.raises(UsageError, match="commit_wait can be at most 2 s"):
        bench.start('state.commit_wait = "1m"\n' + STREAMS)
