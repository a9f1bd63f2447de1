"""Plots for a notebook. They need matplotlib: `pip install "streamsde[plots]"`. Each gives the axes that it drew on."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from streamsde.engine.plans import Outlook
from streamsde.errors import StreamsdeError, UsageError
from streamsde.estimators.contract import Z_95
from streamsde.forecaster.predictions import Predictions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from streamsde.estimators.gp.dynamics import Dynamics

_POINTS = 200  # along a drift's curve


def plot_predictions(predictions: Predictions, ax: "Axes | None" = None) -> "Axes":
    """The readings, with the band that was predicted for each. Outliers are crossed."""
    ax, times, outlier = _axes(ax), _times(predictions), predictions.outlier
    _draw_band(ax, times, predictions.expected, predictions.expected_lo, predictions.expected_hi, "expected")
    ax.plot(times, predictions.value, ".", color="0.2", markersize=2, label="readings")
    if outlier.any():
        ax.plot(times[outlier], predictions.value[outlier], "x", color="tab:red", label="outliers")
    return _finished(ax, times)


def plot_forecast(outlook: Outlook, ax: "Axes | None" = None, label: str = "forecast") -> "Axes":
    """A forecast with its band. Draw several on the same axes to compare plans."""
    ax, times = _axes(ax), _times(outlook)
    _draw_band(ax, times, outlook.mean, outlook.lo, outlook.hi, f"{label}, with its {100 * outlook.level:g}% band")
    return _finished(ax, times)


def plot_drift(
    dynamics: "Dynamics",
    state: str | None = None,
    against: str | None = None,
    at: Mapping[str, float] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """A state's rate with its 95% band, over the range of the state `against`. The rest is as in `at`, or as now.

    By default it is the last state's rate against the first state.
    """
    state, against = state or dynamics.states[-1], against or dynamics.states[0]
    for name in {state, against} - set(dynamics.states):
        raise UsageError(f"{name!r} is not a state; the states are {', '.join(dynamics.states)}")
    low, high = dynamics.ranges[against]
    ax, places = _axes(ax), np.linspace(low, high, _POINTS)
    mean, sd = dynamics.drift({**(at or {}), against: places})[state]
    label = ", ".join(f"{name} = {value:g}" for name, value in (at or {}).items()) or "drift"
    _draw_band(ax, places, mean, mean - Z_95 * sd, mean + Z_95 * sd, label)
    ax.axhline(0, color="0.6", linewidth=0.8)
    ax.set(xlabel=against, ylabel=f"rate of {state}, per s")
    ax.legend()
    return ax


def _axes(ax: "Axes | None") -> "Axes":
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise StreamsdeError('plots need matplotlib; install it with pip install "streamsde[plots]"') from error
    return ax or pyplot.subplots(figsize=(8, 4), layout="constrained")[1]


def _times(result: Predictions | Outlook) -> Any:
    """Dates, if the caller gave dates; otherwise seconds."""
    return result.index if getattr(getattr(result.index, "dtype", None), "kind", "") == "M" else result.time


def _draw_band(ax: "Axes", x: Any, mean: ArrayLike, lo: ArrayLike, hi: ArrayLike, label: str) -> None:
    (line,) = ax.plot(x, mean, label=label)
    ax.fill_between(x, lo, hi, color=line.get_color(), alpha=0.25, linewidth=0)


def _finished(ax: "Axes", times: Any) -> "Axes":
    from matplotlib import dates

    if times.dtype.kind == "M":
        zone = getattr(times, "tz", None)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator(), tz=zone))  # type: ignore[no-untyped-call]
    else:
        ax.set_xlabel("time, s")
    ax.legend()
    return ax
