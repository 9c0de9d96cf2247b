"""The two ways to erase, which sessions, actors and tenants have alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from datetime import timedelta
from typing import Literal

from agentcore_memory.erasure import queue, sweep
from agentcore_memory.erasure.receipt import Receipt
from agentcore_memory.erasure.subject import Subject
from agentcore_memory.errors import InvalidInput
from agentcore_memory.service.transport import Transport


class Erasable(ABC):
    """A handle on someone's data in one memory."""

    def __init__(self, transport: Transport, erasure_queue: str | None) -> None:
        self._transport, self._layout, self._erasure_queue = transport, transport.layout, erasure_queue

    def erase(
        self,
        *,
        wait: bool = False,
        settle: timedelta | Literal[0] | None = None,
        dry_run: bool = False,
        progress: Callable[[int], object] | None = None,
    ) -> Receipt:
        """Remove every event, on all branches, and every record of this session, actor or tenant.

        Records can still appear for 7 minutes, or 34 with episodes. So the receipt is `pending` at first, and
        says when to run this again, in any process; `wait` stays until then instead. `settle` sets another
        window. `dry_run` only counts. `progress` is called with the number of items just removed.
        """
        window = timedelta(0) if settle == 0 else settle
        if window is not None and not (isinstance(window, timedelta) and window >= timedelta(0)):
            raise InvalidInput(f"settle must be a timedelta that is not negative, or 0, not {settle!r}.")
        if dry_run:
            return sweep.count(self._transport, self._subject())
        return sweep.Erasure(self._transport, self._subject(), window, progress).run(wait=wait)

    def request_erasure(self) -> str:
        """Have the stack's `ErasureWorker` do `erase`, and see it through to `complete`.

        This only queues the request. It returns the id under which the worker logs its receipts.
        """
        return queue.request(self._transport, self._erasure_queue, self._subject())

    @abstractmethod
    def _subject(self) -> Subject: ...
