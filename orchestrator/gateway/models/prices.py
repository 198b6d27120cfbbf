"""Dollars for tokens: the operator's price, or else the list that genai-prices ships with."""

import time
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import genai_prices

from orchestrator.gateway.settings import Price

ASSUMED = Price(input=15, output=75)


class Tokens(NamedTuple):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    """The part of `cache_write` that is kept for an hour."""


@dataclass(frozen=True)
class Tariff:
    model: str
    price: Price | None = None
    """The operator's."""

    @property
    def assumed(self) -> bool:
        return self.price is None and not _is_listed(self.model)

    def cost(self, tokens: Tokens) -> float:
        price = ASSUMED if self.assumed else self.price
        if price is None:
            return _listed(self.model, tokens)
        read, write = (
            price.input if rate is None else rate for rate in (price.cache_read, price.cache_write)
        )
        rates = (price.input, price.output, read, write)
        return sum(rate * count for rate, count in zip(rates, tokens[:4], strict=True)) / 1e6

    def worst_case(self, request_bytes: int, output: int) -> float:
        """Every byte is a token, at the dearest rate for input."""
        return self.cost(Tokens(output=output, cache_write=request_bytes, cache_write_1h=request_bytes))

    def ceiling(self, request_bytes: int, output: int) -> float:
        """The worst case of a request up to an eighth larger, so the next turns need no new pricing."""
        step = 1 << max(request_bytes.bit_length() - 4, 0)
        return _worst_case(self, request_bytes + -request_bytes % step, output, int(time.time() // 60))

    def affordable_output(self, request_bytes: int, usd: float) -> int:
        # The rate for output can depend on the size of the input.
        rate = (self.worst_case(request_bytes, 1000) - self.worst_case(request_bytes, 0)) / 1000
        return int(min(usd / rate, 1e9)) if rate > 0 else 10**9


@lru_cache(1000)
def _worst_case(tariff: Tariff, request_bytes: int, output: int, minute: int) -> float:
    """A listed price can change with the date, or with the time of day."""
    return tariff.worst_case(request_bytes, output)


@cache
def _is_listed(model: str) -> bool:
    try:
        return _listed(model, Tokens(1000, 1000)) > 0
    except LookupError:
        return False


def _listed(model: str, tokens: Tokens) -> float:
    usage = genai_prices.Usage(
        input_tokens=tokens.input + tokens.cache_read + tokens.cache_write,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
        cache_write_1h_tokens=min(tokens.cache_write_1h, tokens.cache_write),
    )
    return float(genai_prices.calc_price(usage, model).total_price)
