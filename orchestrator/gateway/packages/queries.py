"""The bodies of audit queries. Only names and versions are passed on."""

import zlib

from starlette.exceptions import HTTPException

from orchestrator.gateway.packages.catalogue import Ask
from orchestrator.gateway.packages.registries import Unavailable
from orchestrator.http import limited_body

MAX_QUERY_BYTES = 2 << 20


def malformed() -> Unavailable:
    return Unavailable(400, f"An audit query holds only names and versions, in {MAX_QUERY_BYTES >> 20} MiB.")


async def query_body(ask: Ask) -> bytes:
    ask.check_audits()
    try:
        body = await limited_body(ask.request, MAX_QUERY_BYTES)
        if ask.request.headers.get("content-encoding") == "gzip":
            body = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(body, MAX_QUERY_BYTES + 1)
    except HTTPException, zlib.error:
        raise malformed() from None
    if len(body) > MAX_QUERY_BYTES:
        raise malformed()
    return body
