"""Turns and dollars, checked before each call, with the calls that are still running counted in."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import NamedTuple

from containers.protocol import Cause
from orchestrator.gateway.models.ledger import Grant, Ledger

FRESH_SECONDS = 0.02


class Stop(Exception):
    """The stage gets no more calls."""

    def __init__(self, cause: Cause, detail: str, resume_at: float = 0) -> None:
        super().__init__(detail)
        self.cause, self.detail, self.resume_at = cause, detail, resume_at


class NoGrant(Exception):
    pass


async def current_grant(ledger: Ledger, token: str) -> Grant:
    if token and (grant := await ledger.grant(token)):
        return grant
    raise NoGrant


def check_budget(grant: Grant) -> None:
    if grant.spent_usd >= grant.budget_usd:
        spent = f"The budget is spent: ${grant.spent_usd:.2f} of ${grant.budget_usd:.2f}."
        guessed = " A model with no known price counts at a high guess, unless its provider has `prices`."
        raise Stop(Cause.BUDGET, spent + (guessed if grant.unpriced_tokens else ""))
    if grant.unpriced_tokens >= grant.token_limit:
        used = f"{grant.unpriced_tokens:,} of {grant.token_limit:,.0f}"
        raise Stop(
            Cause.BUDGET, f"The tokens for a model with no price are spent: {used} (HYDRA_UNPRICED_TOKENS)."
        )


class Look(NamedTuple):
    """A grant, and how things stood just before it was asked for."""

    grant: Grant
    at: float
    ended_calls: int


class Allowance:
    """One attempt's calls in this gateway.

    A call starts only if it would also have started after the running ones, whatever those turn out to
    cost. Otherwise it waits for them.
    """

    def __init__(self, ledger: Ledger, token: str) -> None:
        self.open_requests = 0
        self._ledger, self._token = ledger, token
        self._ended_calls = 0
        self._held: list[float] = []
        self._changed = asyncio.Condition()

    async def look(self) -> Look:
        at, ended_calls = time.monotonic(), self._ended_calls
        return Look(await current_grant(self._ledger, self._token), at, ended_calls)

    @contextmanager
    def request(self) -> Iterator[None]:
        self.open_requests += 1
        try:
            yield
        finally:
            self.open_requests -= 1

    @asynccontextmanager
    async def turn(self, look: Look, hold: float) -> AsyncIterator[tuple[Grant, float]]:
        """`hold` is the worst case. Also gives the dollars that are left. Record the usage before leaving."""
        async with self._changed:
            while True:
                if look.ended_calls != self._ended_calls or time.monotonic() > look.at + FRESH_SECONDS:
                    look = await self.look()
                grant = look.grant
                check_budget(grant)
                if grant.used_turns >= grant.turns:
                    raise Stop(Cause.TURNS, f"All {grant.turns} turns are used.")
                left = grant.budget_usd - grant.spent_usd - sum(self._held)
                if not self._held or (hold <= left and grant.used_turns + len(self._held) < grant.turns):
                    break
                await self._changed.wait()
            self._held.append(hold)
        try:
            yield grant, left
        finally:
            # Under the lock, so that no call sees the old total without this hold.
            async with self._changed:
                self._held.remove(hold)
                self._ended_calls += 1
                self._changed.notify_all()
