"""The configured URLs, reached through Apprise. They hold secrets, so nothing that may quote one gets out of here."""

import logging
import re
from hashlib import blake2s
from typing import Literal, NamedTuple, TypeAlias

from streamsde.config.notify import NotifyConfig
from streamsde.errors import StreamsdeError, UsageError

Urgency: TypeAlias = Literal["success", "info", "warning", "failure"]

_TIMEOUT = 60.0  # seconds for one message
_VERBATIM = ("E-Mail", "JSON", "XML", "Form")  # the services that show text as it is, or hand it to a program
_MARKUP = re.compile(r"<(?=\S)|(?<!\w)@(?=\w)|\](?=\()")  # a tag, a mention or a link, which Apprise may let through
_CAUSES = {  # by what Apprise logs
    r"error=(\d{3})\b": "the server answered with status {}",
    r"\((\d{3}), b?['\"]": "the mail server answered with code {}",
    r"(?i)certificate|\bSSL\b": "the encrypted connection failed",
    r"(?i)timed? ?out": "the server did not answer in time",
    r"(?i)connection": "the server cannot be reached, or did not answer in time",
}


class Message(NamedTuple):
    title: str
    body: str
    urgency: Urgency


class Undelivered(StreamsdeError):
    """Its text holds no secret."""


class Recipient:
    def __init__(self, url: str, key: str, is_escalation: bool) -> None:
        import apprise

        for name in ("apprise", "urllib3"):  # their lines quote URLs
            logger = logging.getLogger(name)
            logger.propagate, logger.handlers = False, logger.handlers or [logging.NullHandler()]
        asset = apprise.AppriseAsset(app_id="streamsde", app_desc="streamsde", image_url_mask="", image_url_logo="")
        if not (service := apprise.Apprise.instantiate(url.strip(), asset=asset)):
            raise UsageError(
                f"{key}: Apprise cannot use this URL (not shown, since it may hold a secret); write such as "
                "ntfys://HOST/TOPIC, mailtos://USER:PASSWORD@HOST?to=ADDRESS or, for a webhook, jsons://HOST/PATH"
            )
        self._apprise = apprise.Apprise(service, asset=asset)
        self._is_verbatim = str(service.service_name) in _VERBATIM
        self.label, self.is_escalation = f"{key} ({service.service_name})", is_escalation
        self.id = blake2s(f"{is_escalation} {url}".encode(), digest_size=6).hexdigest()

    def send(self, message: Message) -> None:
        """It blocks. Raises `Undelivered`."""
        title, body = (text if self._is_verbatim else _inert(text) for text in (message.title, message.body))
        result = self._apprise.notify(body, title, message.urgency, "text", timeout=_TIMEOUT)
        if not result:
            raise Undelivered(_cause(" ".join(entry.message for entry in result.logs())))


def recipients(config: NotifyConfig) -> list[Recipient]:
    """Raises `UsageError` for a URL that cannot be used."""
    found = [
        Recipient(url, f"notify.{key}[{index}]", key == "escalate_urls")
        for key, urls in (("urls", config.urls), ("escalate_urls", config.escalate_urls))
        for index, url in enumerate(urls)
    ]
    return list({recipient.id: recipient for recipient in found}.values())


def _inert(text: str) -> str:
    """It looks the same, but no chat takes a name in it for markup."""
    return _MARKUP.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)


def _cause(logged: str) -> str:
    for pattern, cause in _CAUSES.items():
        if match := re.search(pattern, logged):
            return cause.format(*match.groups())
    return "the service did not take the message; check the URL"
