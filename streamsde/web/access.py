"""Who may use the routes: this machine or the holders of a token, and never a page on another site."""

import hashlib
import hmac
from urllib.parse import unquote

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from streamsde.config.web import is_loopback
from streamsde.web import page

_COOKIE_SECONDS = 365 * 86400


def guards(token: str | None) -> list[Middleware]:
    return [_token_holders(token) if token else _this_machine, _own_pages]


@web.middleware
async def _this_machine(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A page on another site can point its own name at 127.0.0.1, but its requests still carry that name."""
    host = request.headers.get("Host", "localhost")
    name, _, port = host.rpartition(":")
    if not is_loopback((name if port.isdigit() else host).strip("[]")):
        raise web.HTTPForbidden(text="Use localhost or 127.0.0.1. To allow other names, set `token` under [web].\n")
    return await handler(request)


@web.middleware
async def _own_pages(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A browser lets another site post JSON only with the server's consent, and this server never gives it."""
    if request.method == "POST" and not request.match_info.http_exception:
        if request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
            raise web.HTTPForbidden(text="Requests from other sites are refused.\n")
        if request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType(text="Send the header `Content-Type: application/json`.\n")
    return await handler(request)


def _token_holders(token: str) -> Middleware:
    """Admit a bearer of the token. A browser gives it once, in a form or a link, and gets a cookie."""
    digest = _digest(token.strip())
    cookie = f"streamsde-{_digest(digest)[:8]}"  # cookies ignore the port, and a host may run several daemons
    challenge = {"WWW-Authenticate": "Bearer"}

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        offered = await _offered(request) if request.path == "/" else []
        if any(hmac.compare_digest(_digest(each.strip()), digest) for each in offered):
            response = web.Response(status=303, headers={"Location": "./"})
            response.set_cookie(cookie, digest, max_age=_COOKIE_SECONDS, httponly=True, samesite="Lax")
            return response
        scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
        shown = _digest(bearer.strip()) if scheme.lower() == "bearer" else request.cookies.get(cookie, "")
        if not offered and hmac.compare_digest(_digest(shown), _digest(digest)):
            return await handler(request)
        if request.path == "/":
            raise web.HTTPUnauthorized(text=page.sign_in(bool(offered)), content_type="text/html", headers=challenge)
        raise web.HTTPUnauthorized(text="Send the header `Authorization: Bearer <token>`.\n", headers=challenge)

    return guard


async def _offered(request: web.Request) -> list[str]:
    """The token in the form or the address. In an address, a + may stand for a space or for itself."""
    if request.method == "POST":
        return [str((await request.post()).get("token", ""))]
    fields = request.rel_url.raw_query_string.split("&")
    literal = [unquote(field.removeprefix("token=")) for field in fields if field.startswith("token=")]
    return [request.query["token"], *literal[:1]] if "token" in request.query else []


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
