"""A sign of life for an outside service, which raises its own alarm when the signs stop."""

import aiohttp

from streamsde.daemon.notify.recipients import Undelivered

LABEL = "notify.heartbeat_url"
_TIMEOUT = aiohttp.ClientTimeout(total=15.0)


async def send_heartbeat(url: str) -> None:
    """Raises `Undelivered`. The URL is a secret, and aiohttp's errors quote it."""
    try:
        async with aiohttp.ClientSession(timeout=_TIMEOUT, trust_env=True) as session, session.get(url) as response:
            status = response.status
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise Undelivered(f"the server cannot be reached ({type(error).__name__})") from None
    if status >= 400:
        raise Undelivered(f"the server answered with status {status}")
