"""The one way to try again: through an outage of Redis, or until something has happened."""

import math
import threading
from collections.abc import Callable
from typing import Final, TypeVar

import tenacity

from worker.errors import Cancelled, Outage

T = TypeVar("T")

_OUTAGE_PAUSE: Final = tenacity.wait_fixed(0.2)
# A long wait does not notice a longer pause, and Redis does.
_POLL_PAUSE: Final = tenacity.wait_exponential(multiplier=0.05, exp_base=1.02, max=0.25)


def through_outage(
    action: Callable[[], T], seconds: float = math.inf, withdrawn: threading.Event | None = None
) -> T:
    """Repeats an action until Redis is back.

    Raises the Outage after `seconds`, and Cancelled once the work is withdrawn.
    """

    def pause(length: float) -> None:
        if (withdrawn or threading.Event()).wait(length):
            raise Cancelled

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(Outage),
        stop=tenacity.stop_after_delay(seconds),
        wait=_OUTAGE_PAUSE,
        sleep=pause,
        reraise=True,
    )
    return retrying(action)


def poll_until(look: Callable[[], T | None], reached: Callable[[T], bool]) -> T:
    """Looks again and again, until what it sees is `reached`.

    `look` gives None when it sees nothing, and raises when there is no hope.
    """
    unfinished = tenacity.retry_if_result(lambda seen: seen is None or not reached(seen))
    seen = tenacity.Retrying(retry=unfinished, wait=_POLL_PAUSE)(look)
    assert seen is not None
    return seen
