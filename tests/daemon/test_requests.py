import asyncio

import pytest

from streamsde.errors import StreamsdeError, UsageError
from streamsde.store.database import locked
from streamsde.store.requests import NotYet, Requests, ask


async def test_a_command_gets_the_daemon_s_answer_or_its_error(tmp_path):
    requests, calls = Requests(tmp_path), []

    def double(number):
        calls.append(number)
        if len(calls) < 3:
            raise NotYet
        if number < 0:
            raise UsageError("too small")
        return [2 * number]

    async def asked(verb, **arguments):
        asking = asyncio.ensure_future(asyncio.to_thread(ask, tmp_path, verb, **arguments))
        while not (await asyncio.wait([asking], timeout=0.01))[0]:
            requests.answer()
        return asking.result()

    requests.handlers["double"] = double
    with pytest.raises(StreamsdeError, match="not running"):
        await asked("double", number=1)
    with locked(tmp_path):
        assert await asked("double", number=21) == [42]
        with pytest.raises(UsageError, match="too small"):
            await asked("double", number=-1)
        with pytest.raises(StreamsdeError, match="TypeError"):
            await asked("double", word="two")
        with pytest.raises(StreamsdeError, match="does not know"):
            await asked("halve")
    assert calls == [21, 21, 21, -1]
    assert not any((tmp_path / "requests").iterdir())
