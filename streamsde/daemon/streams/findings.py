"""What a stream's model has made of its readings, until the history has it."""

from array import array

from streamsde.engine.messages import Prediction
from streamsde.store.history.forecasts import FORECAST_EVERY, chosen_forecasts


class Findings:
    def __init__(self) -> None:
        self.position = 0  # in the journal, up to which these are complete
        self.outliers: list[tuple[str, float, int]] = []  # output, time, position
        self.forecasts: dict[str, array[float]] = {}  # by output

    def add(self, position: int, predictions: list[Prediction]) -> None:
        self.position = position
        for prediction in predictions:
            if prediction.outlier or prediction.status == "fault":
                self.outliers.append((prediction.stream.partition("/")[2], prediction.time, position))
            if not prediction.seq % FORECAST_EVERY:
                output = prediction.stream.partition("/")[2]
                self.forecasts.setdefault(output, array("d")).extend(chosen_forecasts(prediction))
