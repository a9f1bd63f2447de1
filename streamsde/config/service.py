"""The tables that concern the daemon as a whole: its broker, its state folder, and what it finds and publishes."""

import re
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote, urlsplit

from streamsde.durations import Seconds
from streamsde.errors import UsageError
from streamsde.ingest.source import check_topic
from streamsde.settings import Settings

_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
_SYNONYMS = {"tcp": "mqtt", "ssl": "mqtts", "tls": "mqtts", "mqtt+ssl": "mqtts"}  # as other clients spell them


class Address(NamedTuple):
    """Where a broker is. It holds no secret, and so may be shown."""

    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    @property
    def encrypted(self) -> bool:
        return self.scheme in ("mqtts", "wss")


class BrokerConfig(Settings, frozen=True, kw_only=True):
    url: str = "mqtt://127.0.0.1:1883"  # or mqtts://, ws://, wss://, "embedded", "embedded:PORT"
    username: str | None = None
    password: str | None = None
    password_file: Path | None = None
    ca_file: Path | None = None  # by default the system's authorities
    cert_file: Path | None = None
    key_file: Path | None = None
    client_id: str | None = None  # by default a random one, kept in the state folder
    protocol: Literal["auto", "5", "3.1.1"] = "auto"
    keepalive: Seconds = Seconds(30)
    session_expiry: Seconds = Seconds(7 * 86_400)  # for how long an MQTT 5 broker queues for a stopped daemon
    commands: bool = False  # obey pause, resume and reset from the broker

    def __post_init__(self) -> None:
        encrypted = not self.embedded and self.address().encrypted
        if (self.ca_file or self.cert_file) and not encrypted:
            raise UsageError("url: certificates are set, so it must start with mqtts:// or wss://")
        if self.key_file and not self.cert_file:
            raise UsageError("key_file needs a cert_file")
        if self.password is not None and self.password_file:
            raise UsageError("give password or password_file, not both")
        if not 1 <= self.keepalive <= 65_535 or self.session_expiry >= 2**32:
            raise UsageError('keepalive must lie between "1s" and "18h", and session_expiry be under a century')
        if self.client_id is not None and not re.fullmatch(r"[\w.:@-]{1,200}", self.client_id):
            raise UsageError("client_id: use letters, digits and _ - . : @")

    def __repr__(self) -> str:
        return f"BrokerConfig({'embedded' if self.embedded else self.address()})"

    @property
    def embedded(self) -> bool:
        return bool(re.fullmatch(r"embedded(:\d{1,5})?", self.url))

    def address(self) -> Address:
        try:
            parts = urlsplit(self._full_url())
            if parts.hostname and "@" not in parts.path + parts.query + parts.fragment:
                parts.hostname.encode("idna")
                scheme = _SYNONYMS.get(parts.scheme, parts.scheme)
                usual_port = _PORTS[scheme]  # an unknown scheme may be a misspelt wish for encryption
                return Address(scheme, parts.hostname, parts.port or usual_port)
        except (ValueError, KeyError):
            pass
        raise UsageError(  # the text may hold a password, so it is not repeated
            'url: write such as "mqtt://host:1883" (or mqtts://, ws://, wss://), or "embedded"; '
            "a password with special characters goes under `password`"
        )

    def websocket_path(self) -> str:
        parts = urlsplit(self._full_url())
        return (parts.path or "/mqtt") + (parts.query and f"?{parts.query}")

    def login(self) -> tuple[str | None, str | None]:
        """The user name and password, from their keys or the URL."""
        parts = urlsplit(self._full_url())
        password = self.password or (parts.password and unquote(parts.password))
        if self.password_file:
            try:
                password = self.password_file.read_text("utf-8-sig").rstrip("\r\n")
            except (OSError, UnicodeDecodeError) as error:
                cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
                raise UsageError(f"password_file: cannot read {self.password_file}: {cause}") from None
        return self.username or (parts.username and unquote(parts.username)), password

    def _full_url(self) -> str:
        """Without a scheme, the port that is registered for MQTT over TLS means TLS."""
        if "://" in self.url:
            return self.url
        if re.match(r"(?i)(mqtts|ssl|tls|wss):(?!\d+$)|[^@]*/(?!$)", self.url):
            raise ValueError("a scheme with a slip in its ://")
        return f"mqtts://{self.url}" if urlsplit(f"//{self.url}").port == _PORTS["mqtts"] else f"mqtt://{self.url}"


_LONGEST_COMMIT_WAIT = 2.0  # seconds; a message that waits for longer looks like a stream that lags


class StateConfig(Settings, frozen=True, kw_only=True):
    dir: Path = Path("state")
    retention: Seconds = Seconds(30 * 86_400)  # of the journal, from arrival, while the daemon runs
    journal_mb: float = 1000.0  # past this size its oldest entries go first
    history_mb: float | None = None  # past this size the oldest readings leave only summaries; by default journal_mb
    snapshot_mb_per_s: float = 0.5  # more shortens the recovery of thousands of streams, and wears the disk
    commit_wait: Seconds = Seconds(0.25)  # at most, for a steady flow of readings to share a write; 0 wears the disk

    def __post_init__(self) -> None:
        if self.commit_wait > _LONGEST_COMMIT_WAIT:
            raise UsageError(f"commit_wait can be at most {_LONGEST_COMMIT_WAIT:g} s")
        sizes = self.journal_mb, self.history_mb, self.snapshot_mb_per_s
        if not (self.retention > 0 and all(size is None or 0 < size < 1e12 for size in sizes)):
            raise UsageError(
                "retention, journal_mb, history_mb and snapshot_mb_per_s must be more than zero, and finite"
            )

    @property
    def history_bytes(self) -> float:
        return (self.history_mb or self.journal_mb) * 1e6


def check_prefix(prefix: str) -> None:
    if not re.fullmatch(r"(?!\$)[^+#\x00-\x1f\x7f-\x9f]{1,1000}(?<!/)", prefix):
        raise UsageError('prefix: write a topic with no wildcard and no final slash, such as "lab/forecasts"')


class PublishConfig(Settings, frozen=True, kw_only=True):
    prefix: str = "streamsde"
    format: Literal["json", "msgpack"] = "json"  # of predictions; a status is always JSON
    qos: Literal[0, 1] = 1  # of predictions
    batch: Literal["all", "last"] = "all"  # which predictions of a message with many readings
    min_interval: Seconds = Seconds(0)  # between a stream's predictions; the latest one goes out
    broker: BrokerConfig | None = None  # by default the one that the readings come from

    def __post_init__(self) -> None:
        check_prefix(self.prefix)
        if self.broker and self.broker.embedded:
            raise UsageError("broker.url: only [broker] can be embedded")


class DiscoveryConfig(Settings, frozen=True, kw_only=True):
    topics: tuple[str, ...] = ()  # every numeric signal under these becomes a stream
    max_streams: int = 500  # found in that way
    max_matches: int = 5000  # streams made for the topics that match configured streams' wildcards

    def __post_init__(self) -> None:
        for topic in self.topics:
            check_topic(topic)
        if not all(self.topics) or min(self.max_streams, self.max_matches) < 0:
            raise UsageError("a topic cannot be empty, nor a limit negative")
