"""What a fit reports."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Parameter:
    """A fitted value with its 95% interval."""

    name: str
    value: float
    lo: float
    hi: float


class Fit(list[Parameter]):
    """The fitted values, with how well the model explains the record."""

    log_likelihood: float  # of the readings, each given those before it, at the fitted values
    log_evidence: float  # the same with the fitted values integrated out; compare models by this
    warnings: list[str]

    def __init__(self, parameters: Iterable[Parameter] = (), log_likelihood: float = math.nan) -> None:
        super().__init__(parameters)
        self.log_likelihood, self.log_evidence, self.warnings = log_likelihood, log_likelihood, []

    def __repr__(self) -> str:
        rows = [f"{each.name} = {each.value:.4g} ({each.lo:.4g} to {each.hi:.4g})" for each in self]
        scores = f"log-likelihood {self.log_likelihood:.1f}, log evidence {self.log_evidence:.1f}"
        return "\n".join([*(rows or ["this model has no values to fit"]), scores, *self.warnings])

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(map(asdict, self), columns=["name", "value", "lo", "hi"]).set_index("name")
