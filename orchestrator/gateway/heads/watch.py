"""Runs the heads beside the driver, and hands it their advice."""

import asyncio
import logging
import time
from contextlib import AsyncExitStack
from functools import partial

import httpx
import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from containers.protocol import Cause
from orchestrator.gateway.heads.files import Head
from orchestrator.gateway.heads.question import decision, question
from orchestrator.gateway.heads.waking import turns_of, waking
from orchestrator.gateway.models.call import Broken, Call, Sent
from orchestrator.gateway.models.ledger import Grant, Ledger
from orchestrator.gateway.models.limits import NoGrant, Stop, check_budget, current_grant
from orchestrator.gateway.models.meter import BYTES_PER_TOKEN
from orchestrator.gateway.models.prices import Tokens
from orchestrator.gateway.models.provider import Providers
from orchestrator.gateway.models.proxy import token_of, unknown_token
from orchestrator.store.heads import HeadBoard
from orchestrator.store.ledger import Decision

log = logging.getLogger(__name__)

LOOK_SECONDS = 80
LEASE_SECONDS = LOOK_SECONDS + 10
WAIT_SECONDS = 170
"""Enough for a look that is under way and the next, and less than the sandbox's hook allows."""
POLL_SECONDS = 0.1


class Watch:
    def __init__(
        self, providers: Providers, ledger: Ledger, client: httpx.AsyncClient, board: HeadBoard
    ) -> None:
        self._providers = providers
        self._ledger = ledger
        self._client = client
        self._board = board
        self._tasks: set[asyncio.Task[None]] = set()

    async def observe(self, token: str, grant: Grant, sent: Sent) -> None:
        for head in await run_in_threadpool(self._offer, grant.attempt, sent):
            self._start(token, grant.attempt, head)

    async def advice(self, request: Request) -> Response:
        token = token_of(request)
        try:
            attempt = (await current_grant(self._ledger, token)).attempt
        except NoGrant:
            return unknown_token()
        if request.query_params.get("wait") == "1":
            await self._catch_up(token, attempt)
        given = await run_in_threadpool(self._board.take_advice, attempt)
        return JSONResponse({"advice": [{"head": head, "text": text} for head, text in given]})

    def _offer(self, attempt: str, sent: Sent) -> list[Head]:
        """The heads that should look now."""
        turns = turns_of(self._providers.model(sent.model).provider.wire, sent.body)
        seen = self._board.seen(attempt)
        news = {
            head: woken
            for head in self._board.heads(attempt)
            if (woken := waking(head, turns)) and woken.mark != seen.get(head.name)
        }
        if news:
            self._board.offer(attempt, msgspec.json.encode(sent), {head.name: news[head] for head in news})
        return [head for head, woken in news.items() if woken.due]

    async def _catch_up(self, token: str, attempt: str) -> None:
        """Starts the heads on each round, since the gateway that ran one may have died."""
        deadline = time.monotonic() + WAIT_SECONDS
        while behind := await run_in_threadpool(self._board.hurry, attempt):
            if time.monotonic() > deadline or not await self._ledger.grant(token):
                return
            for head in behind:
                self._start(token, attempt, head)
            await asyncio.sleep(POLL_SECONDS)

    def _start(self, token: str, attempt: str, head: Head) -> None:
        task = asyncio.create_task(self._work(token, attempt, head))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _work(self, token: str, attempt: str, head: Head) -> None:
        try:
            while claim := await run_in_threadpool(self._board.claim, attempt, head.name, LEASE_SECONDS):
                decided, text = await self._decide(token, head, claim.snapshot)
                await run_in_threadpool(self._board.finish, attempt, head.name, claim, decided, text)
        except Exception:
            log.exception("%s: the head %s failed", attempt, head.name)

    async def _decide(self, token: str, head: Head, snapshot: str) -> tuple[Decision, str]:
        """A head's failure is never the stage's, so it refuses nothing in the ledger."""
        try:
            async with AsyncExitStack() as cleanup, asyncio.timeout(LOOK_SECONDS):
                return await self._ask(token, head, snapshot, cleanup)
        except NoGrant:
            return "skipped", "The stage is over."
        except Stop as stop:
            return "skipped" if stop.cause is Cause.BUDGET else "error", stop.detail
        except TimeoutError:
            return "error", f"No answer in {LOOK_SECONDS} seconds."
        except Broken as error:
            return "error", f"The provider gave no whole answer ({error})."
        except msgspec.MsgspecError, UnicodeError:
            return "unreadable", ""

    async def _ask(
        self, token: str, head: Head, snapshot: str, cleanup: AsyncExitStack
    ) -> tuple[Decision, str]:
        grant = await current_grant(self._ledger, token)
        check_budget(grant)
        sent = msgspec.json.decode(snapshot, type=Sent)
        model = self._providers.model(sent.model)
        wire, left = model.provider.wire, grant.budget_usd - grant.spent_usd
        body = question(wire, sent.body, head)
        # Heads hold no share of the budget, which would make the driver wait. They leave it the last part.
        missed = model.tariff.cost(Tokens(len(snapshot) // BYTES_PER_TOKEN, wire.output_limit(body)))
        if missed * (len(await run_in_threadpool(self._board.heads, grant.attempt)) + 1) > left:
            return "skipped", "The rest of the budget is left to the agent."
        reply = await Call(
            ledger=self._ledger,
            client=self._client,
            grant=grant,
            models=[model],
            path=wire.path,
            headers=sent.headers,
            body=body,
            still_wanted=partial(current_grant, self._ledger, token),
            cleanup=cleanup,
            cap_usd=left,
            is_turn=False,
            head=head.name,
        ).answer()
        if isinstance(reply, StreamingResponse):
            return "error", "The provider streamed an answer that was asked for whole."
        if reply.status_code != 200:
            return "error", f"HTTP {reply.status_code} {bytes(reply.body)[:300].decode(errors='replace')}"
        return decision(wire.answer(bytes(reply.body)))
