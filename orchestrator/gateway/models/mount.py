"""The model proxy, on Hydra's settings and store."""

from asyncio import to_thread

import httpx
from msgspec.structs import replace
from starlette.applications import Starlette
from starlette.routing import Route

from containers.protocol import Cause
from orchestrator.gateway.heads.watch import Watch
from orchestrator.gateway.models.ledger import Grant, Usage
from orchestrator.gateway.models.provider import NO_KEY, Provider, Providers
from orchestrator.gateway.models.proxy import WIRES, model_routes
from orchestrator.settings import Settings
from orchestrator.store.attempts import Attempts
from orchestrator.store.heads import HeadBoard
from orchestrator.store.store import Store


class StoredLedger:
    def __init__(self, attempts: Attempts, token_limit: int) -> None:
        self._token_limit = token_limit
        self._attempts = attempts

    async def grant(self, token: str) -> Grant | None:
        grant = await to_thread(self._attempts.grant, token)
        return replace(grant, token_limit=self._token_limit) if grant else None

    async def record(self, attempt: str, usage: Usage) -> None:
        await to_thread(self._attempts.record, attempt, usage)

    async def refuse(self, attempt: str, cause: Cause, detail: str, resume_at: float = 0) -> None:
        await to_thread(self._attempts.refuse, attempt, cause, detail, resume_at)

    async def exhaust(self, slot: str, until: float) -> None:
        await to_thread(self._attempts.exhaust, slot, until)


def providers_of(settings: Settings) -> Providers:
    return Providers(
        *(
            Provider(WIRES[entry.format], entry.url, entry.all_keys() or (NO_KEY,), name, entry.prices)
            for name, entry in settings.operator_file.providers.items()
        ),
        Provider(WIRES[settings.model_format], settings.model_url, settings.model_keys),
    )


def model_service(settings: Settings, store: Store, client: httpx.AsyncClient) -> Starlette:
    providers, ledger = providers_of(settings), StoredLedger(store.attempts, settings.unpriced_tokens)
    watch = Watch(providers, ledger, client, HeadBoard(store.redis, store.attempts))
    routes = model_routes(providers, ledger, client, watch.observe)
    return Starlette(routes=[*routes, Route("/advice", watch.advice)])
