"""The model API that a sandbox calls."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from weakref import WeakValueDictionary

import httpx
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from containers.protocol import Cause
from orchestrator.gateway.models.allowed import Forbidden
from orchestrator.gateway.models.call import Broken, Call, Sent
from orchestrator.gateway.models.chat import Chat
from orchestrator.gateway.models.ledger import Grant, Ledger
from orchestrator.gateway.models.limits import Allowance, Look, NoGrant, Stop
from orchestrator.gateway.models.messages import Messages
from orchestrator.gateway.models.provider import Model, Providers
from orchestrator.gateway.models.wire import Wire
from orchestrator.gateway.settings import Format

WIRES: dict[Format, Wire] = {"anthropic": Messages(), "openai": Chat()}
MAX_BODY_BYTES = 32 << 20
MAX_OPEN_REQUESTS = 16

Observer = Callable[[str, Grant, Sent], Awaitable[None]]
"""Gets the token, the grant and each request of a watched driver, once the provider has begun to answer."""


def model_routes(
    providers: Providers, ledger: Ledger, client: httpx.AsyncClient, observer: Observer | None = None
) -> list[Route]:
    allowances: WeakValueDictionary[str, Allowance] = WeakValueDictionary()
    return [
        Route(path, _Endpoint(wire, path, providers, ledger, client, observer, allowances), methods=["POST"])
        for wire in WIRES.values()
        for path in (wire.path, *wire.free_paths)
    ]


def token_of(request: Request) -> str:
    return request.headers.get("x-api-key") or request.headers.get("authorization", "").partition(" ")[2]


def unknown_token() -> Response:
    return _error(401, "authentication_error", "This token is unknown, or its stage is over.")


@dataclass
class _Endpoint:
    """An ASGI app, not a function, so that it can settle a call after the reply, however that ends."""

    wire: Wire
    path: str
    providers: Providers
    ledger: Ledger
    client: httpx.AsyncClient
    observer: Observer | None
    allowances: WeakValueDictionary[str, Allowance]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(ClientDisconnect):
            async with AsyncExitStack() as cleanup:
                response = await self._answer(Request(scope, receive), cleanup)
                await response(scope, receive, send)

    async def _answer(self, request: Request, cleanup: AsyncExitStack) -> Response:
        token = token_of(request)
        allowance = self.allowances.setdefault(token, Allowance(self.ledger, token))
        try:
            look = await allowance.look()
            return await self._forward(request, allowance, look, cleanup)
        except NoGrant:
            return unknown_token()
        except Forbidden as error:
            return _error(400, "invalid_request_error", f"The request is refused: {error}.")
        except Broken as error:
            return _error(502, "api_error", f"The provider gave no whole answer ({error}).", retry=True)
        except Stop as stop:
            # The agent outlives a side call that fails, and may later end for another reason.
            if stop.cause not in (Cause.QUOTA, Cause.MODEL) or not getattr(request.state, "aside", False):
                await self.ledger.refuse(look.grant.attempt, stop.cause, stop.detail, stop.resume_at)
            # On 400, 401, 404, 429 and 529, Claude Code tries again or turns to another model.
            return _error(402, "billing_error", stop.detail)

    async def _forward(
        self, request: Request, allowance: Allowance, look: Look, cleanup: AsyncExitStack
    ) -> Response:
        grant = look.grant
        if allowance.open_requests >= MAX_OPEN_REQUESTS:
            return _error(429, "rate_limit_error", f"At most {MAX_OPEN_REQUESTS} calls at once.", retry=True)
        cleanup.enter_context(allowance.request())
        raw = bytearray()
        async for chunk in request.stream():
            raw += chunk
            if len(raw) > MAX_BODY_BYTES:
                return _error(413, "request_too_large", f"The request is over {MAX_BODY_BYTES >> 20} MiB.")
        generating = self.path == self.wire.path
        body = self.wire.checked(bytes(raw), generating=generating)
        models, is_turn = self._models(grant, body.get("model"))
        request.state.aside = not (generating and is_turn)

        async def still_wanted() -> None:
            if await request.is_disconnected():
                raise ClientDisconnect
            await allowance.look()

        call = Call(
            ledger=self.ledger,
            client=self.client,
            grant=grant,
            models=models,
            path=self.path,
            headers=self.wire.passed_headers(request.headers),
            body=body,
            still_wanted=still_wanted,
            cleanup=cleanup,
            billed=generating,
            is_turn=is_turn,
        )
        if generating:
            hold = max(model.tariff.ceiling(len(raw), self.wire.output_limit(body)) for model in models)
            call.grant, left = await cleanup.enter_async_context(allowance.turn(look, hold))
            call.cap_usd = left if left < hold else None
            if call.grant is not grant and await request.is_disconnected():  # while it waited for its turn
                raise ClientDisconnect
        response = await call.answer()
        watched = grant.watched and generating and is_turn and response.status_code == 200
        if watched and self.observer and call.sent:
            await self.observer(token_of(request), grant, call.sent)
        return response

    def _models(self, grant: Grant, asked: object) -> tuple[list[Model], bool]:
        """Those to try, and whether they are the driver's. A request can choose only the explore model."""
        first, explorer = self.providers.model(grant.model), self.providers.model(grant.explore_model)
        if first.provider.wire is not self.wire:
            raise Forbidden(f"this stage's model is served at {first.provider.wire.path}")
        explores = bool(explorer.name) and asked == explorer.name != first.name
        names = dict.fromkeys((grant.explore_model if explores else grant.model, grant.fallback_model))
        return [self.providers.model(name) for name in names if name], not explores


def _error(status: int, kind: str, message: str, *, retry: bool = False) -> Response:
    """Clients of both formats read this."""
    body = {"type": "error", "error": {"type": kind, "message": f"Hydra: {message}"}}
    return JSONResponse(body, status, {"x-should-retry": str(retry).lower()})
