"""Count what one call used, from its reply."""

import time
from contextlib import suppress

import msgspec

from orchestrator.gateway.models.ledger import Usage
from orchestrator.gateway.models.prices import Tokens
from orchestrator.gateway.models.provider import Model

BYTES_PER_TOKEN = 3
TOKENS_PER_SECOND = 200


class Meter:
    def __init__(self, model: Model, request_bytes: int, max_tokens: int) -> None:
        self.model = model
        self.ended = False
        self._request_bytes = request_bytes
        self._max_tokens = max_tokens
        self._started = time.monotonic()
        self._tokens = Tokens()
        self._output_bytes = 0
        self._output_counted = False

    def read_line(self, line: bytes) -> None:
        if line.startswith(b"data:"):
            self.read(line[5:])

    def read(self, document: bytes) -> None:
        with suppress(msgspec.MsgspecError, UnicodeError):  # what cannot be read is estimated
            reading = self.model.provider.wire.reading(document)
            self._output_bytes += reading.output_bytes
            self._output_counted |= reading.output_counted
            self.ended |= reading.ended
            self._tokens = Tokens(*map(max, self._tokens, reading.tokens, strict=True))

    def usage(self) -> Usage:
        tokens = self._tokens
        if not (tokens.input or tokens.cache_read or tokens.cache_write):
            tokens = tokens._replace(input=self._request_bytes // BYTES_PER_TOKEN)
        if not self._output_counted:
            # Thinking is billed but may not be shown, so the time counts as well as the text.
            by_time = int((time.monotonic() - self._started) * TOKENS_PER_SECOND)
            estimate = min(max(self._output_bytes // BYTES_PER_TOKEN, by_time), self._max_tokens)
            tokens = tokens._replace(output=max(tokens.output, estimate))
        tariff = self.model.tariff
        return Usage(
            model=str(self.model),
            cost_usd=tariff.cost(tokens),
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cache_read,
            cache_write_tokens=tokens.cache_write,
            assumed=tariff.assumed,
        )
