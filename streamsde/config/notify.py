"""The `[notify]` table."""

import re

from streamsde.durations import Seconds
from streamsde.errors import UsageError
from streamsde.settings import Settings


class NotifyConfig(Settings, frozen=True, kw_only=True):
    urls: tuple[str, ...] = ()  # Apprise's URLs, which are told of every warning and alarm
    repeat: Seconds = Seconds(1800)  # between reminders, until it is acknowledged; 0 for none
    escalate_urls: tuple[str, ...] = ()  # told as well, if nobody has acknowledged it in time
    escalate_after: Seconds = Seconds(1800)
    notices: bool = False  # also tell `urls` of unusual behaviour, once
    heartbeat_url: str | None = None  # fetched regularly, so that an outside service can miss the daemon
    heartbeat_every: Seconds = Seconds(60)
    link: str | None = None  # ends each message; for the address of the dashboard

    def __post_init__(self) -> None:
        if self.heartbeat_url is not None and not re.match(r"https?://\S+$|\$\{\w+\}", self.heartbeat_url):
            raise UsageError("heartbeat_url must start with http:// or https://, and hold no spaces")
        if self.heartbeat_every < 1 or 0 < self.repeat < 1:
            raise UsageError('heartbeat_every and repeat must be at least "1s"; repeat = 0 sends no reminders')
        if self.escalate_urls and not self.urls:
            raise UsageError("escalate_urls are told after urls, so set those too")

    def __repr__(self) -> str:
        """The URLs hold secrets."""
        return f"NotifyConfig({len(self.urls)} urls)"
