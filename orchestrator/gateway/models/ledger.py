"""What the model proxy needs to know and remember. Every gateway shares one ledger."""

import math
from collections.abc import Mapping
from typing import Protocol

from msgspec import Struct

from containers.protocol import Cause


class Grant(Struct, frozen=True):
    """What one attempt at a stage may spend, and what it has spent."""

    attempt: str
    model: str
    fallback_model: str
    """Empty for none."""
    budget_usd: float
    turns: int
    spent_usd: float
    used_turns: int
    explore_model: str = ""
    unpriced_tokens: int = 0
    """Used so far, on models that are free or have no known price."""
    token_limit: float = math.inf
    watched: bool = False
    """Heads watch this stage."""
    exhausted: Mapping[str, float] = {}
    """Until when, in epoch seconds, each `<key fingerprint>:<model>` has no quota."""


class Usage(Struct, frozen=True):
    """One call."""

    model: str
    """The model that really ran."""
    cost_usd: float
    input_tokens: int
    """Without those that were read from the cache or written to it."""
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    assumed: bool = False
    """The model has no known price, so `cost_usd` is a high guess."""
    is_turn: bool = True
    """False for a subagent's call and a head's."""
    head: str = ""


class Ledger(Protocol):
    async def grant(self, token: str) -> Grant | None:
        """None for an unknown token, a stage that is over, or a stage with no model."""

    async def record(self, attempt: str, usage: Usage) -> None:
        """Add one call and its cost, even if the stage has ended meanwhile."""

    async def refuse(self, attempt: str, cause: Cause, detail: str, resume_at: float = 0) -> None:
        """Note why the gateway ended this stage's calls: BUDGET, TURNS, QUOTA or MODEL."""

    async def exhaust(self, slot: str, until: float) -> None: ...
