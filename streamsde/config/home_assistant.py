"""The `[home_assistant]` table."""

from streamsde.config.service import check_prefix
from streamsde.durations import Seconds
from streamsde.settings import Settings


class HomeAssistantConfig(Settings, frozen=True, kw_only=True):
    enabled: bool = False
    prefix: str = "homeassistant"  # Home Assistant's discovery prefix
    interval: Seconds | None = None  # between a stream's updates, at least; by default it grows with their number

    def __post_init__(self) -> None:
        check_prefix(self.prefix)
