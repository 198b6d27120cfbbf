"""The model proxy between a provider that a test scripts and a ledger in memory."""

import asyncio
import json
from contextlib import contextmanager

import httpx
from msgspec.structs import replace
from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Mount, Route

from orchestrator.gateway.models.ledger import Grant
from orchestrator.gateway.models.provider import Provider, Providers
from orchestrator.gateway.models.proxy import WIRES, model_routes
from tests.rig.loopback import serving

SONNET, HAIKU = "claude-sonnet-4-6", "claude-haiku-4-5"
KEYS = ("first-provider-key", "Bearer second-provider-key")
TOKEN = "agent-token"
USAGE = {"input_tokens": 1000, "cache_read_input_tokens": 10_000, "cache_creation_input_tokens": 2000}
COST = (1000 * 3 + 10_000 * 0.3 + 2000 * 3.75 + 500 * 15) / 1e6
"""Of one reply, at Sonnet's list prices."""
REQUEST = {"model": SONNET, "max_tokens": 1000, "messages": [{"role": "user", "content": "Hello"}]}


def events(text="Done."):
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": SONNET, "content": []}
    return [
        f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()
        for event in (
            {"type": "message_start", "message": message | {"usage": USAGE | {"output_tokens": 1}}},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 500}},
            {"type": "message_stop"},
        )
    ]


def stream(chunks):
    return StreamingResponse(chunks, media_type="text/event-stream")


def failure(status, message="No.", headers=None, **more):
    return JSONResponse({"type": "error", "error": {"message": message, **more}}, status, headers)


class Rig:
    def __init__(self, **grant):
        self.granted = replace(Grant("a1", SONNET, HAIKU, 10, 100, 0, 0), **grant)
        self.usages, self.refusals, self.slots = [], [], {}
        self.script = []
        """The provider's next replies. After those, it answers well."""
        self.seen = []
        self.url = ""
        self.hold = lambda: False

    async def grant(self, token):
        spent = sum(usage.cost_usd for usage in self.usages)
        turns = sum(usage.is_turn for usage in self.usages)
        unpriced = sum(
            usage.input_tokens + usage.cache_read_tokens + usage.output_tokens
            for usage in self.usages
            if usage.assumed
        )
        grant = replace(self.granted, spent_usd=spent, used_turns=turns, unpriced_tokens=unpriced)
        grant = replace(grant, exhausted=dict(self.slots))
        await asyncio.sleep(0.002)
        return grant if token == TOKEN else None

    async def record(self, attempt, usage):
        await asyncio.sleep(0.002)
        self.usages.append(usage)

    async def refuse(self, attempt, cause, detail, resume_at=0):
        self.refusals.append((cause, detail, resume_at))

    async def exhaust(self, slot, until):
        self.slots[slot] = until

    async def provide(self, request):
        body = await request.json()
        self.seen.append((request, body))
        while self.hold():
            await asyncio.sleep(0.005)
        if self.script:
            return self.script.pop(0)
        if body.get("stream"):
            return stream(events())
        return JSONResponse({"type": "message", "usage": USAGE | {"output_tokens": 500}})

    def post(self, path="/v1/messages", headers=None, **fields):
        headers = {"x-api-key": TOKEN} if headers is None else headers
        return httpx.post(self.url + path, json=REQUEST | fields, headers=headers, timeout=30, verify=False)

    def tried(self):
        return [
            (request.headers.get("x-api-key") or request.headers["authorization"], body["model"])
            for request, body in self.seen
        ]


@contextmanager
def model_proxy(keys=KEYS, patience=30, url=None, format="anthropic", prices=None, **grant):
    rig = Rig(**grant)
    with serving(Starlette(routes=[Route("/{path:path}", rig.provide, methods=["POST"])])) as provider:
        providers = Providers(
            Provider(WIRES[format], url or provider, keys, patience_seconds=patience),
            Provider(WIRES[format], f"{provider}/api/v2", ("other-key",), "other", prices or {}, patience),
        )
        routes = model_routes(providers, rig, httpx.AsyncClient(verify=False))
        with serving(Starlette(routes=[Mount("/model", routes=routes)])) as gateway:
            rig.url = f"{gateway}/model"
            yield rig
