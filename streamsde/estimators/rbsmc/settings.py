"""The `model` table of `kind = "rbsmc"`."""

from typing import Literal

from streamsde.errors import UsageError
from streamsde.estimators.contract import Estimator, Model, Setup

_LARGEST = {"particles": 10_000, "hidden": 256, "order": 64, "lag": 64, "reach": 10_000}
_LONGEST_EMBEDDING = 512  # steps
_LARGEST_BANK = 2**25  # numbers in the particles' covariances
_ISLAND_SIZE = 8  # particles with one input layer; fewer follow a change of β too slowly
_MOST_ISLANDS = 16  # each costs a design some time, and more would gain little


class Rbsmc(Model, frozen=True, kw_only=True):
    """The particle bank of Soma, Yosui and Matsumoto. What is left unset is chosen from the data."""

    kind = "rbsmc"

    variant: Literal["adaptive", "published", "generic"] = "adaptive"  # ours, the paper's, or the paper's plain SMC
    particles: int | None = None
    hidden: int | None = None  # units
    order: int | None = None  # τ: how many past readings the perceptron sees
    lag: int | None = None  # sampling intervals between them
    reach: int = 200  # steps that a forecast is simulated for

    def __post_init__(self) -> None:
        for name, largest in _LARGEST.items():
            if (value := getattr(self, name)) is not None and not 1 <= value <= largest:
                raise UsageError(f"{name} must lie between 1 and {largest}, not {value}")
        if (self.order or 1) * (self.lag or 1) > _LONGEST_EMBEDDING:
            raise UsageError(f"order times lag must be at most {_LONGEST_EMBEDDING}")
        particles, hidden = self.size
        if particles * (hidden + (self.order or 0)) ** 2 > _LARGEST_BANK:
            raise UsageError(f"{particles} particles of {hidden} hidden units need over 256 MB; lower either")

    @property
    def size(self) -> tuple[int, int]:
        """The numbers of particles and of hidden units."""
        particles, hidden = (16, 64) if self.variant == "adaptive" else (300, 10)
        return self.particles or particles, self.hidden or hidden

    def build(self, setup: Setup) -> Estimator:
        from streamsde.estimators.rbsmc.design import Architecture
        from streamsde.estimators.rbsmc.estimator import RbsmcEstimator

        particles, hidden = self.size
        islands = min(particles // _ISLAND_SIZE, _MOST_ISLANDS)  # none keeps a small bank cheap
        architecture = Architecture(self.variant, particles, hidden, self.order, self.lag, islands)
        return RbsmcEstimator(architecture, self.reach, setup)
