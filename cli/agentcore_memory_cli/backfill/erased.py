"""Whose rows a backfill or a load of facts must leave out, because they were erased."""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial

from agentcore_memory import AccessDenied, Memory
from agentcore_memory.spec import ids
from agentcore_memory.spec.ids import ledger_namespaces_over
from agentcore_memory_cli.archive.erasures import Watch, times_in


class Erased:
    """A file does not say when it was made, so a row must show by its time that it came after an erasure."""

    def __init__(self, memory: Memory) -> None:
        """Nobody is left out until `watch` is called."""
        self._memory, self._ledger = memory, Watch(memory)
        self._subjects = lru_cache(4096)(
            partial(ledger_namespaces_over, multi_tenant=memory.spec.multi_tenant)
        )

    def watch(self, actors: Iterable[str], note: Callable[[str], object], *, rerun: bool) -> None:
        """Heed the ledger, or one tenant's part if that holds all these actors: a grant may allow no more.

        A grant that only writes cannot read it. That stops a rerun, since its file is known to be older.
        """
        tenants = {ids.tenant_in(actor) for actor in actors} if self._memory.spec.multi_tenant else set()
        tenant = tenants.pop() if len(tenants) == 1 else None
        try:
            self._ledger = Watch(self._memory, partial(times_in, self._memory, tenant))
        except AccessDenied:
            if rerun:
                raise
            note("These credentials may not read the ledger of erasures, so erased people are not left out.")

    def covers(self, actor: str, session: str | None, seconds: float | None) -> bool:
        """Whether an erasure of this session, actor or tenant covers what was said at this time."""
        times = self._ledger.times
        return bool(times) and any(
            subject in times and (seconds or 0) <= times[subject].timestamp()
            for subject in self._subjects(actor, session)
        )
