"""Giving up on a server that says nothing, as behind a firewall that drops packets."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar
from urllib.parse import urlsplit

PATIENCE_SECONDS = 10
T = TypeVar("T")

_silent: set[str] = set()
"""Hosts that this process has waited for in vain. The sample would otherwise wait again for its stand-in."""


def first_answer(url: str, request: Callable[[], T], at_least: float = 0) -> T:
    """What `request` to `url` returns, or `TimeoutError` after `PATIENCE_SECONDS`, or `at_least` if that is longer.

    A socket's own timeout would not cover the look-up of the name, and starts again for each of its addresses.
    """
    host, answer = urlsplit(url).netloc, Future[T]()

    def ask() -> None:
        try:
            answer.set_result(request())
        except Exception as error:
            answer.set_exception(error)

    if host not in _silent:
        threading.Thread(target=ask, daemon=True).start()
        if wait([answer], max(PATIENCE_SECONDS, at_least)).done:
            return answer.result()
        _silent.add(host)
    raise TimeoutError(f"no answer from {host}; a firewall may be in the way")
