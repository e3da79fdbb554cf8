"""When to ask a web server again, for downloads and for inputs by URL alike.

A busy server (HTTP 408, 429 or 5xx) is asked again when its `Retry-After` says, in seconds or as a date. Without that
header the pauses grow from 0 to 16 s. The run stops after six failures in a row, or if the server asks for a pause of
over an hour.
"""

import asyncio
import logging
from contextlib import suppress
from typing import Any

from hepad.core.errors import HepadError

_ATTEMPTS = 6  # in a row without progress
_LONGEST_WAIT = 3600  # seconds that a server may ask for
_log = logging.getLogger(__name__)


def is_temporary(status: int) -> bool:
    """Tell whether an HTTP status means that the same request may succeed later."""
    return status in (408, 429) or status >= 500


class Attempts:
    """The failures in a row of a request for `url`.

    `first_wait` is the scale of the pauses, in seconds. Each is twice the last, unless the server names one.
    """

    def __init__(self, url: str, first_wait: float = 1.0) -> None:
        from urllib3.util import Retry  # late, because the command line imports this file at every start

        self._url = url
        self._retry = Retry(_ATTEMPTS - 1, backoff_factor=first_wait)

    def pause_after(self, cause: str, retry_after: str = "") -> float:
        """Count a failure, and return the seconds to wait, or give up. `retry_after` is the server's header."""
        from urllib3.exceptions import InvalidHeader, MaxRetryError

        try:
            self._retry = self._retry.increment()
        except MaxRetryError:
            raise HepadError(f"{self._url}: {_ATTEMPTS} attempts failed ({cause}); run it again later") from None
        wait = self._retry.get_backoff_time()
        with suppress(InvalidHeader):  # it is neither a number nor a date
            wait = self._retry.parse_retry_after(retry_after) or wait
        if wait > _LONGEST_WAIT:
            raise HepadError(f"{self._url}: the server asks to wait over an hour ({cause}); run it again later")
        _log.info("%s; trying again in %.0f s", cause, wait)
        return wait


async def repeat_while_busy(url: str, request: Any, send: Any) -> Any:
    """Send a request for a part of `url` until the server has time for it. This is a middleware of aiohttp."""
    attempts = Attempts(url)
    while True:
        response = await send(request)
        if not is_temporary(response.status):
            return response
        response.release()
        await asyncio.sleep(attempts.pause_after(f"HTTP {response.status}", response.headers.get("Retry-After", "")))
