"""Each page is one self-contained document, which may run its own scripts and load nothing from elsewhere."""

import base64
import hashlib
import html
from importlib.resources import files
from typing import Any
from urllib.parse import quote

import msgspec

SHARED = (
    *("vendor/uplot/uPlot.min.css", "style.css", "vendor/uplot/uPlot.iife.min.js"),
    *("dom.js", "words.js", "clock.js", "gestures.js", "plots.js", "history-plots.js", "scores.js", "learned.js"),
)
REPORT = ("report.css", "record.js", "report.js")

DASHBOARD = (
    *("dashboard.css", "asking.js", "span.js", "facts.js", "alarms.js", "what-if.js"),
    *("sparkline.js", "overview.js", "stream.js", "compare.js", "events.js", "dashboard.js"),
)

to_json = msgspec.json.Encoder(enc_hook=lambda value: value.tolist() if hasattr(value, "tolist") else str(value)).encode


def dashboard() -> str:
    return _page("streamsde", "dashboard.html", (*SHARED, *DASHBOARD))


def report(title: str, data: dict[str, Any]) -> str:
    return _page(title, "report.html", (*SHARED, *REPORT), data)


def sign_in(refused: bool) -> str:
    complaint = "That is not the token." if refused else ""
    return _page("streamsde", "sign-in.html", ("style.css", "dashboard.css"), complaint=complaint)


def _page(title: str, body: str, parts: tuple[str, ...], data: Any = None, **words: str) -> str:
    script, style = ("\n".join(_read(part) for part in parts if part.endswith(kind)) for kind in (".js", ".css"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _read("page.html").format(
        title=html.escape(title),
        digest=digest,
        icon=quote(_read("icon.svg")),
        style=style,
        body=_read(body).format(icon=_read("icon.svg"), **words),
        data=to_json(data).decode().replace("<", "\\u003c"),  # no name can close the script element
        script=script,
    )


def _read(name: str) -> str:
    return (files("streamsde.web") / "static" / name).read_text(encoding="utf-8")
