import tomllib
from pathlib import Path

import pytest

from streamsde.config.file import config_from_table
from streamsde.errors import UsageError

SHARED = """
defaults = { time = "t", on_change = true, model = { kind = "gp-drift", order = 2 } }
profiles.freezer = { unit = "°C", thresholds.warm = { above = -70, for = "45m" }, thresholds.cold.below = -90 }
"""


def streams(toml):
    return config_from_table(tomllib.loads(SHARED + toml), Path()).streams


def test_a_stream_s_own_keys_come_before_its_profile_s_and_those_before_the_defaults():
    found = streams("""
        streams.a = { topic = "a", profile = "freezer", thresholds.warm.above = -60, thresholds.cold = false }
        streams.b = { topic = "b", profile = "freezer", thresholds.warm.below = 0, on_change = false }
        streams.c = { topic = "c", time = false, model.kind = "level" }
    """)
    a, b, c = found.values()
    assert (a.time, a.unit, a.on_change, a.model["order"]) == ("t", "°C", True, 2)
    assert [(name, each.above, each.delay) for name, each in a.thresholds.items()] == [("warm", -60, 2700)]
    assert (b.thresholds["warm"].above, b.thresholds["cold"].below, b.on_change) == (None, -90, False)
    assert (c.time, c.unit, c.model) == (None, None, {"kind": "level"})


@pytest.mark.parametrize(
    ("toml", "complaint"),
    [
        ('streams.a = { topic = "a", profile = "frezer" }', "did you mean 'freezer'"),
        ('profiles.x.horizon = ["1h"]', "profiles.x.horizon: unknown key; did you mean 'horizons'"),
        ("profiles.x = 3", "expected a table"),
    ],
)
def test_a_mistake_is_named(toml, complaint):
    with pytest.raises(UsageError, match=complaint):
        streams(toml)
