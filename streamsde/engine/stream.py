"""A stream: one model, its inputs, and a channel for each of its sensors."""

from collections.abc import Mapping, Sequence
from functools import partial

import msgspec

from streamsde.arrays import Vector
from streamsde.compiled import State
from streamsde.engine.alarms.stream import StreamAlarms
from streamsde.engine.channel import Channel
from streamsde.engine.learner import Learner
from streamsde.engine.messages import channel_name
from streamsde.engine.options import Options
from streamsde.engine.postprocessor import horizon_plan
from streamsde.errors import UsageError
from streamsde.estimators.contract import Model, Setup
from streamsde.estimators.registry import model_from_table, model_to_table


class Stream:
    """`options` holds each sensor's, by name. A stream's only sensor may have an empty name."""

    def __init__(
        self, name: str, model: Model, options: Mapping[str, Options], inputs: Sequence[str] = (), seed: int = 0
    ) -> None:
        self.name, self.model, self.options, self.inputs, self.seed = name, model, dict(options), tuple(inputs), seed
        self.requested = model_to_table(model)  # the model as the user wrote it, before any fit
        self.outputs = tuple(filter(None, options))
        setups = [
            Setup(self.inputs, self.outputs, len(horizon_plan(each)[0]), seed, each.timezone)
            for each in options.values()
        ]
        joint = model.build_joint(max(setups, key=lambda setup: setup.horizons)) if self.outputs else None
        self._joint = joint is not None
        self.channels = []
        for place, (output, setup) in enumerate(zip(options, setups, strict=True)):
            build = partial(model.build, setup)
            estimator, rebuild = (joint[place], None) if joint else (build(), build)
            learner = Learner(estimator, options[output], self.inputs, rebuild, model.revision())
            self.channels.append(Channel(channel_name(name, output), learner, options[output], self.inputs))
        self.alarms = StreamAlarms([channel.alarms for channel in self.channels])

    def identity(self) -> State:
        """What the working state depends on, as plain data. If it differs at `load`, the models are rebuilt."""
        identity = {"model": model_to_table(self.model), "inputs": self.inputs, "outputs": self.outputs}
        return _plain(identity | {"seed": self.seed})

    def is_same_model(self, identity: State) -> bool:
        """Whether an earlier identity means this one, once settings that it did not have are given their defaults."""
        if identity == (mine := self.identity()):
            return True
        try:
            model = model_from_table(identity["model"])
        except UsageError:  # its plugin has been removed
            return False
        earlier = _plain(identity | {"model": model_to_table(model)})
        return earlier | ({} if self._joint else {"outputs": mine["outputs"]}) == mine

    def plan(self, name: str, times: Vector, values: Vector) -> None:
        """Announce an input's future, in place of its earlier plan. The times rise; with none, it has no plan."""
        for channel in self.channels:
            channel.learner.plans.replace(name, times, values)

    def restart(self) -> None:
        """Begin a new run: the dynamics carry over, and the state is found afresh from the next readings."""
        for channel in self.channels:
            channel.restart()

    def finish_rebuilds(self) -> None:
        for channel in self.channels:
            channel.learner.finish_rebuild()

    def keep_posterior(self) -> None:
        """After a fit: have every later rebuild start from what has been learned by now."""
        for channel in self.channels:
            channel.learner.keep_posterior()

    def freeze(self) -> None:
        """Predict without learning."""
        for channel in self.channels:
            channel.estimator.learning = False

    def dump(self) -> State:
        channels = {output: channel.dump() for output, channel in zip(self.options, self.channels, strict=True)}
        return {"identity": self.identity(), "channels": channels, "alarms": self.alarms.dump()}

    def load(self, state: State) -> None:
        """Take up a dump, from any release and with any settings. A sensor that it does not hold starts afresh."""
        same_model = self.is_same_model(state["identity"])
        for output, channel in zip(self.options, self.channels, strict=True):
            if output in state["channels"]:
                channel.load(state["channels"][output], same_model)
        self.alarms.load(state.get("alarms", {}))


def _plain(settings: State) -> State:
    plain: State = msgspec.msgpack.decode(msgspec.msgpack.encode(settings))
    return plain
