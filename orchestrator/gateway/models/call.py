"""One call's way to the provider: through the keys, then the fallback model, and back to the agent."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

import httpx
from msgspec import Struct
from msgspec.structs import replace
from starlette.responses import Response, StreamingResponse

from containers.protocol import Cause
from orchestrator.errors import kind_of
from orchestrator.gateway.models.failures import Failure, Kind, classify
from orchestrator.gateway.models.ledger import Grant, Ledger
from orchestrator.gateway.models.limits import Stop
from orchestrator.gateway.models.meter import Meter
from orchestrator.gateway.models.provider import NO_KEY, Model, Provider
from orchestrator.gateway.models.wire import Body, Headers, encoded

TIMEOUT = httpx.Timeout(600, connect=10, pool=60)
UNREACHABLE_SHARE = 1 / 8
"""Of the patience: a provider that cannot be reached is more often a wrong URL than an outage."""
LEAST_OUTPUT_TOKENS = 2048
NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


class Broken(Exception):
    """The provider took the request and gave no whole answer."""


class Sent(Struct, frozen=True):
    """A request as a provider got it, without the key."""

    model: str
    headers: dict[str, str]
    body: Body


@dataclass(kw_only=True)
class Call:
    ledger: Ledger
    client: httpx.AsyncClient
    grant: Grant
    models: Sequence[Model]
    """In the order to try them."""
    path: str
    headers: Headers
    body: Body
    still_wanted: Callable[[], Awaitable[object]]
    """Asked before each further try. Raises if not."""
    cleanup: AsyncExitStack
    """Unwinds once the agent has the reply, or has gone."""
    billed: bool = True
    cap_usd: float | None = None
    """What is left of the budget, if that may not cover the call."""
    is_turn: bool = True
    head: str = ""
    sent: Sent | None = None
    _meter: Meter | None = None
    _started: float = field(default_factory=time.monotonic)

    async def answer(self) -> Response:
        self.cleanup.push_async_callback(self._settle)
        self._started = time.monotonic()
        exhausted = dict(self.grant.exhausted)
        resets, said = [], ""
        for model in self.models:
            if not model.provider.keys:
                raise Stop(Cause.MODEL, f"There is no model key. Set {model.provider.key_setting}.")
            for key in model.provider.keys:
                name = model.slot(key)
                if exhausted.get(name, 0) <= time.time():
                    outcome = await self._ask_patiently(key, model)
                    if isinstance(outcome, Response):
                        return outcome
                    exhausted[name] = time.time() + outcome.seconds
                    said = f" The provider said: {outcome.message}"
                    await self.ledger.exhaust(name, exhausted[name])
                resets.append(exhausted[name])
        names = " or ".join(map(str, self.models))
        raise Stop(Cause.QUOTA, f"No key has quota left for {names}.{said}", min(resets))

    async def _ask_patiently(self, key: str, model: Model) -> Response | Failure:
        """The reply, or the failure that says that the quota is exhausted."""
        backoff, provider = 0.5, model.provider
        reached = time.monotonic()
        while True:
            if self.sent:
                await self.still_wanted()
            deadline = self._started + provider.patience_seconds
            try:
                outcome = await self._ask(key, model)
                reached = time.monotonic() + backoff
            except NOT_SENT as error:
                unreachable = f"{provider.url_setting} cannot be reached ({kind_of(error)})"
                outcome = Failure(Kind.BRIEF, unreachable)
                deadline = min(deadline, reached + provider.patience_seconds * UNREACHABLE_SHARE)
            if isinstance(outcome, Response) or outcome.kind is Kind.QUOTA:
                return outcome
            if outcome.kind is Kind.KEY:
                which = f"key {provider.keys.index(key) + 1} of {len(provider.keys)}" if key else "none"
                rejected = f"The provider rejected {provider.key_setting} ({which})"
                raise Stop(Cause.MODEL, f"{rejected}: {outcome.message}")
            if outcome.kind is Kind.ADDRESS:
                unserved = f"{provider.url_setting} does not serve {model.name}"
                raise Stop(Cause.MODEL, f"{unserved}: {outcome.message}")
            wait = max(outcome.seconds, backoff * random.uniform(0.5, 1))
            if time.monotonic() + wait > deadline:
                raise Stop(Cause.MODEL, f"The model stayed unavailable: {outcome.message}")
            await asyncio.sleep(wait)
            backoff = min(backoff * 2, 30)

    async def _ask(self, key: str, model: Model) -> Response | Failure:
        provider = model.provider
        request, meter = self._prepare(key, model)
        try:
            reply = await self.client.send(request, stream=True, follow_redirects=False)
            self.cleanup.push_async_callback(reply.aclose)
            headers = {
                name: provider.scrub(value).decode("latin-1")
                for raw_name, value in reply.headers.raw
                if (name := raw_name.decode().lower()) in ("content-type", "request-id")
            }
            if reply.is_success and headers.get("content-type", "").startswith("text/event-stream"):
                self._meter = meter
                return StreamingResponse(self._events(reply, provider), headers=headers)
            content = provider.scrub(await reply.aread(), answer=reply.is_success)
        except NOT_SENT:
            raise
        except httpx.LocalProtocolError, httpx.UnsupportedProtocol:
            raise _malformed(provider) from None
        except asyncio.CancelledError:
            self._meter = meter  # it may be billed all the same
            raise
        except httpx.HTTPError as error:
            self._meter = meter
            await self._settle()
            raise Broken(type(error).__name__) from None
        if not reply.is_success:
            failure = classify(reply.status_code, reply.headers, content, time.time())
            # Counting tokens is optional, and many providers lack it.
            if failure.kind is not Kind.REQUEST and (meter or failure.kind is not Kind.ADDRESS):
                return failure
        elif meter:
            meter.read(content)
            self._meter = meter
            await self._settle()
        return Response(content, reply.status_code, headers)

    def _prepare(self, key: str, model: Model) -> tuple[httpx.Request, Meter | None]:
        provider, wire = model.provider, model.provider.wire
        body, headers = wire.fitted(self.body, self.headers, model.name)
        content = encoded(body)
        if self.cap_usd is not None:
            affordable = model.tariff.affordable_output(len(content), self.cap_usd)
            if (shorter := wire.capped(body, max(affordable, LEAST_OUTPUT_TOKENS))) is not body:
                body, content = shorter, encoded(shorter)
        meter = Meter(model, len(content), wire.output_limit(body)) if self.billed else None
        self.sent = Sent(str(model), dict(headers), body)
        headers = {
            "content-type": "application/json",
            "user-agent": "hydra",
            **headers,
            **({} if key == NO_KEY else wire.key_headers(key)),
        }
        try:
            # Not through the client's own builder, which would add its cookies.
            url, timeout = wire.address(provider.url, self.path), {"timeout": TIMEOUT.as_dict()}
            return httpx.Request("POST", url, headers=headers, content=content, extensions=timeout), meter
        except httpx.InvalidURL, ValueError:
            raise _malformed(provider) from None

    async def _events(self, reply: httpx.Response, provider: Provider) -> AsyncIterator[bytes]:
        """Whole lines only, so that a key cannot hide across two chunks."""
        rest = b""
        try:
            async for chunk in reply.aiter_bytes():
                lines, newline, rest = (rest + chunk).rpartition(b"\n")
                if self._meter:
                    for line in lines.splitlines():
                        self._meter.read_line(line)
                    if self._meter.ended:
                        await self._settle()  # before the agent can end its stage
                yield provider.scrub(lines + newline, answer=True)
        except httpx.HTTPError:
            yield provider.wire.broken_stream

    async def _settle(self) -> None:
        if meter := self._meter:
            self._meter = None
            usage = replace(meter.usage(), is_turn=self.is_turn, head=self.head)
            recording = asyncio.create_task(self.ledger.record(self.grant.attempt, usage))
            try:
                await asyncio.shield(recording)
            except asyncio.CancelledError:  # the agent hung up; its turn is held until the record is in
                self.cleanup.push_async_callback(asyncio.wait_for, recording, None)
                raise


def _malformed(provider: Provider) -> Stop:
    # The library's own message would quote the key.
    return Stop(Cause.MODEL, f"{provider.url_setting} or {provider.key_setting} is malformed.")
