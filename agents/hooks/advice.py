"""Fetches what the heads have to say, from the gateway."""

import msgspec
lazy import httpx

from agents.engines.base import Assignment
from agents.hooks.journal import Journal
from agents.prompt import render_part

QUICK_SECONDS = 5
WAIT_SECONDS = 180


class _Item(msgspec.Struct):
    head: str
    text: str


class _Answer(msgspec.Struct):
    advice: list[_Item]


async def fetch_advice(assignment: Assignment, journal: Journal, *, wait: bool) -> str:
    """Empty if there is none. Heads only advise, so the work goes on without them if they cannot be heard."""
    if not assignment.options.heads:
        return ""
    try:
        # The gateway is plain HTTP on loopback, and loading certificates would take longer than the request.
        async with httpx.AsyncClient(trust_env=False, verify=False) as client:
            response = await client.get(
                f"{assignment.model_url}/advice{'?wait=1' if wait else ''}",
                headers={"authorization": f"Bearer {assignment.model_token}"},
                timeout=WAIT_SECONDS if wait else QUICK_SECONDS,
            )
        advice = msgspec.json.decode(response.raise_for_status().content, type=_Answer).advice
    except (httpx.HTTPError, msgspec.MsgspecError) as fault:
        journal.note(f"No advice from the heads: {fault!r}")
        return ""
    for item in advice:
        journal.note(f"Advice from {item.head}: {item.text}")
    return render_part("advice", advice=advice) if advice else ""
