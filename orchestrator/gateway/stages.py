"""The runner's side of the gateway: it claims its job, and posts its log, commits, artifacts and result."""

import os
import re
import tempfile
from collections.abc import Iterator
from typing import IO

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from containers import artifacts
from containers.protocol import Result
from orchestrator.http import limited_body, limited_stream
from orchestrator.store.attempts import Role, bundle_name
from orchestrator.store.blobs import artifact_name, artifacts_folder, source_name
from orchestrator.store.store import Store

MAX_BUNDLE_BYTES = 256 << 20
MAX_JSON_BYTES = 2 << 20
COMMIT = re.compile(r"[0-9a-f]{40}")


def stage_routes(store: Store) -> list[Route]:
    attempts = store.attempts

    async def attempt_of(request: Request, role: Role) -> str:
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        holder = await run_in_threadpool(attempts.holder, token, role)
        if holder is None:
            raise HTTPException(403, "This token may not do that.")
        if holder[1]:
            raise HTTPException(410, "The stage is over.")
        return holder[0]

    async def receive(request: Request, blob: str, limit: int) -> None:
        with tempfile.SpooledTemporaryFile(1 << 20) as file:
            async for chunk in limited_stream(request, limit):
                file.write(chunk)
            file.seek(0)
            await run_in_threadpool(store.blobs.put, blob, file)

    async def claim(request: Request) -> Response:
        name = await attempt_of(request, "ticket")
        nonce = (await limited_body(request, 200)).hex()
        claimed = await run_in_threadpool(attempts.claim, name, nonce) if nonce else None
        if claimed is None:
            raise HTTPException(403, "The ticket has been used.")
        return Response(msgspec.json.encode(claimed), media_type="application/json")

    async def events(request: Request) -> Response:
        name = await attempt_of(request, "runner")
        lines = [line for text in await _json(request, list[str]) for line in text.splitlines()]
        await run_in_threadpool(attempts.hear, name, lines)
        return Response(status_code=204)

    async def commits(request: Request) -> Response:
        name, head = await attempt_of(request, "runner"), request.path_params["head"]
        if not COMMIT.fullmatch(head):
            raise HTTPException(400, "That is not a commit's id.")
        await receive(request, bundle_name(name, head), MAX_BUNDLE_BYTES)
        await run_in_threadpool(attempts.checkpoint, name, head)
        return Response(status_code=204)

    async def artifact(request: Request) -> Response:
        name, file = await attempt_of(request, "runner"), request.path_params["file"]
        if not (size := request.headers.get("content-length", "")).isdecimal():
            raise HTTPException(411, "An artifact needs a Content-Length.")
        sizes = await run_in_threadpool(store.blobs.sizes, artifacts_folder(name))
        kept = {blob.rpartition("/")[2]: size for blob, size in sizes.items()}
        if reason := artifacts.objection(file, int(size), kept):
            raise HTTPException(400 if reason == artifacts.NAME_RULE else 413, reason)
        await receive(request, artifact_name(name, file), int(size))
        return Response(status_code=204)

    async def source(request: Request) -> Response:
        name, part = await attempt_of(request, "runner"), request.path_params["part"]
        try:
            file = await run_in_threadpool(store.blobs.open, source_name(name, part))
        except FileNotFoundError:
            reason = "The source is not in the gateway's blob store. Workers and gateways must share one."
            raise HTTPException(404, reason) from None
        size = file.seek(0, os.SEEK_END)
        return StreamingResponse(_chunks(file), headers={"Content-Length": str(size)})

    async def result(request: Request) -> Response:
        name = await attempt_of(request, "runner")
        await run_in_threadpool(attempts.end, name, await _json(request, Result))
        return Response(status_code=204)

    return [
        Route("/claim", claim, methods=["POST"]),
        Route("/events", events, methods=["POST"]),
        Route("/commits/{head}", commits, methods=["PUT"]),
        Route("/artifacts/{file:path}", artifact, methods=["PUT"]),
        Route("/source/{part}", source),
        Route("/result", result, methods=["POST"]),
    ]


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(1 << 20):
            yield chunk


async def _json[T](request: Request, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(await limited_body(request, MAX_JSON_BYTES), type=kind)
    except (msgspec.DecodeError, RecursionError) as problem:
        raise HTTPException(400, f"The body cannot be read: {problem}") from None
