"""Answers questions to the running streams. Each is worked out in a thread, while only its own stream waits."""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial

from streamsde.daemon.streams.runner import Runner
from streamsde.daemon.streams.running import RunningStream
from streamsde.daemon.streams.scheduler import Scheduler
from streamsde.engine.questions import Answer, Question
from streamsde.errors import StreamsdeError, UsageError
from streamsde.settings import suggest

PATIENCE = 120.0  # seconds; a first question may have to compile
_AT_ONCE = 2  # questions, so that any number of them leaves the loop its share of the interpreter


class Questions:
    def __init__(self, streams: Mapping[str, RunningStream], scheduler: Scheduler, now: Callable[[], float]) -> None:
        self._streams, self._scheduler, self._now = streams, scheduler, now
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def answer(self, question: Question) -> Answer:
        question.check()
        try:
            async with asyncio.timeout(PATIENCE):
                while True:
                    async with self._turns:
                        stream, output = self._find(question.stream)
                        if runner := _free_runner(stream):
                            work = partial(runner.answer, output, question, self._now())
                            return await self._scheduler.lend(stream, work)
                    await asyncio.sleep(0.01)
        except TimeoutError:
            raise StreamsdeError(f"{question.stream} has been too busy to answer for {PATIENCE:.0f} s") from None

    def _find(self, name: str) -> tuple[RunningStream, str]:
        for stream in filter(None, (self._streams.get(name), self._streams.get(name.rpartition("/")[0]))):
            for output, channel in stream.channels.items():
                if channel == name:
                    return stream, output
            raise UsageError(f"name one of the sensors of {stream.name}: {', '.join(stream.channels.values())}")
        raise UsageError(f"there is no stream {name[:100]!r}; {suggest(name[:100], list(self._streams))[:300]}")


def _free_runner(stream: RunningStream) -> Runner | None:
    if stream.failure:
        raise StreamsdeError(f"{stream.name} is not running: {stream.failure}")
    runner = stream.idle_runner()
    return runner if runner and not (runner.rebuilding or runner.recovering) else None
