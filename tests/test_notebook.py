"""pandas in and out, scorecards and plots."""

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from support.estimators import rms
from support.sdes import heated_block

from streamsde import Forecaster, plots
from streamsde.errors import UsageError
from streamsde.estimators.gp import GPDrift, State, Term

mpl.use("agg")
TIMES, VALUES, POWER, _ = heated_block(0, 600)
INDEX = pd.Timestamp("2026-03-01", tz="Europe/Oslo") + pd.to_timedelta(TIMES, "s")
LOG = pd.DataFrame({"x": VALUES, "u": POWER}, INDEX)
TRAIN, TEST = LOG.iloc[:400], LOG.iloc[400:]


@pytest.fixture
def fitted():
    forecaster = Forecaster(GPDrift(states={"x": State(terms=(Term(over=("x", "u"), kernel="linear"),))}), horizons=1)
    return forecaster, forecaster.fit(TRAIN["x"], inputs=TRAIN[["u"]])


def test_pandas_goes_in_and_comes_out_with_its_index(fitted):
    forecaster, found = fitted
    assert found.to_pandas().loc["states.x.terms[0].slopes.u", "value"] == pytest.approx(2, rel=0.1)
    outlook = forecaster.forecast(TEST[["u"]]).to_pandas()
    assert outlook["mean"].tolist() == forecaster.forecast(TEST.index, {"u": POWER[400:]}).mean.tolist()
    table = forecaster.update_many(TEST["x"], inputs=TEST[["u"]]).to_pandas()
    assert table.index.equals(TEST.index)
    assert outlook.index.equals(TEST.index)
    assert table["value"].tolist() == TEST["x"].tolist()
    with pytest.raises(UsageError, match="times and values"):
        forecaster.update_many([1, 2])


def test_a_scorecard_is_that_of_the_predictions_and_changes_nothing(fitted):
    forecaster, record = fitted[0], {"times": TEST["x"], "inputs": TEST[["u"]]}
    before = repr(forecaster.stream.dump())
    scores, (simulation,) = forecaster.score(**record).to_pandas(), forecaster.score(**record, simulation=True)
    assert repr(forecaster.stream.dump()) == before
    forecaster.restart()
    found = forecaster.update_many(**record)
    assert scores.index.tolist() == [0, 1]
    assert scores.loc[0, "rmse"] == pytest.approx(rms((found.expected - found.value)[1:]))
    assert simulation.scored == 150
    assert scores.loc[0, "rmse"] < simulation.rmse < 0.3  # the process noise alone gives 0.2


def test_plots_draw_the_numbers(fitted):
    forecaster, _ = fitted
    outlook = forecaster.forecast(TEST[["u"]], level=0.8)
    ax = plots.plot_forecast(outlook)
    assert ax.lines[0].get_ydata().tolist() == outlook.mean.tolist()
    assert "80%" in ax.get_legend().get_texts()[0].get_text()
    predictions = forecaster.update_many(TEST["x"], inputs=TEST[["u"]])
    assert plots.plot_predictions(predictions, ax).lines[2].get_ydata().tolist() == TEST["x"].tolist()
    places, rates = plots.plot_drift(forecaster.dynamics(), at={"u": 0.5}).lines[0].get_data()
    assert rates == pytest.approx(1 - 0.5 * np.asarray(places), abs=0.15)
    with pytest.raises(UsageError, match="the states are x"):
        plots.plot_drift(forecaster.dynamics(), "y")
