"""The endpoint that a sandbox's proxy calls, with the address that a tool asked for."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass

import httpx
import msgspec
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from orchestrator.errors import kind_of
from orchestrator.gateway.packages.addresses import printable, read_address
from orchestrator.gateway.packages.catalogue import Ask, Caller, Catalogue
from orchestrator.gateway.packages.downloads import Downloads
from orchestrator.gateway.packages.registries import Absent, Registries, Unavailable
from orchestrator.gateway.packages.settings import PackageSettings
from orchestrator.gateway.packages.upstream import Upstream

log = logging.getLogger(__name__)


def packages_app(
    settings: PackageSettings,
    host: Registries,
    client: httpx.AsyncClient,
    *,
    identify: Callable[[str], Awaitable[Caller | None]],
    note: Callable[[Caller, str], Awaitable[None]],
) -> Starlette:
    """`identify` finds a token's running stage, and `note` keeps a line about a refusal."""
    downloads = Downloads(settings, Upstream(settings, client))
    fetch = _Fetch(downloads, Catalogue(settings, host), settings.audits, identify, note)
    return Starlette(routes=[Route("/fetch", fetch)])


@dataclass
class _Fetch:
    """An ASGI app, not a function, so that it closes the registry's reply however the download ends."""

    downloads: Downloads
    catalogue: Catalogue
    audits: bool
    identify: Callable[[str], Awaitable[Caller | None]]
    note: Callable[[Caller, str], Awaitable[None]]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with AsyncExitStack() as cleanup:
            cleanup.enter_context(suppress(ClientDisconnect))
            response = await self._answer(Request(scope, receive), cleanup)
            await response(scope, receive, send)

    async def _answer(self, request: Request, cleanup: AsyncExitStack) -> Response:
        caller = await self.identify(request.headers.get("authorization", "").removeprefix("Bearer "))
        if caller is None:
            return _refusal(401, "This token is unknown, or its stage is over.")
        address = request.query_params.get("url", "")
        try:
            return await self._download(request, address, caller, cleanup)
        except Unavailable as error:
            what = "download" if request.method in ("GET", "HEAD") else f"{request.method[:10]} to"
            line = f"Refused {what} {printable(address)}: {error}"
            if not isinstance(error, Absent):
                log.warning("%s: %s", caller.attempt, line)
                await self.note(caller, line)
            return _refusal(error.status, line)

    async def _download(
        self, request: Request, address: str, caller: Caller, cleanup: AsyncExitStack
    ) -> Response:
        if (url := read_address(address)) is None:
            raise Unavailable(403, "The address is malformed, or can be read in more than one way.")
        ask = Ask(request, url, caller, await self.catalogue.shelves(), self.audits, cleanup)
        try:
            return await self.downloads.answer(ask)
        except httpx.TransportError as error:
            problem = f"The gateway cannot reach it ({kind_of(error)})."
            advice = "Check `packages.proxy`, `packages.mirrors` and `packages.ca_file`."
            raise Unavailable(502, f"{problem} {advice}") from None
        except (httpx.HTTPError, httpx.InvalidURL, msgspec.MsgspecError, UnicodeError) as error:
            raise Unavailable(502, f"The registry gave no usable answer ({type(error).__name__}).") from None


def _refusal(status: int, line: str) -> Response:
    # npm prints `error`, and Composer `warning`.
    return JSONResponse(dict.fromkeys(("error", "warning"), f"Hydra: {line}"), status)
