import asyncio
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from msgspec.structs import replace
from starlette.responses import JSONResponse, RedirectResponse

from containers.protocol import Cause
from orchestrator.gateway.models import proxy
from orchestrator.gateway.models.ledger import Usage
from orchestrator.gateway.models.prices import Tariff
from tests.rig.loopback import eventually
from tests.rig.model_proxy import (
    COST,
    HAIKU,
    KEYS,
    REQUEST,
    SONNET,
    TOKEN,
    events,
    failure,
    model_proxy,
    stream,
)

AUTH = {"x-api-key": TOKEN}


@pytest.fixture
def rig():
    with model_proxy() as rig:
        yield rig


def spent():
    return failure(429, "Monthly cap.", details={"error_code": "enforced_spend_limit_reached"})


@pytest.mark.parametrize("streamed", [False, True])
def test_a_call_is_metered_at_list_prices(rig, streamed):
    reply = rig.post(stream=streamed)
    assert reply.status_code == 200
    assert not streamed or reply.content == b"".join(events())
    assert rig.usages == [Usage(SONNET, pytest.approx(COST), 1000, 500, 10_000, 2000)]


def test_only_listed_headers_pass_and_the_model_is_the_grants(rig):
    rig.script = [JSONResponse({}, headers={"set-cookie": "a=b", "anthropic-organization-id": "o"})]
    headers = {"authorization": f"Bearer {TOKEN}", "anthropic-beta": "a-1, b-2", "cookie": "c", "x-more": "1"}
    reply = rig.post("/v1/messages?beta=true&x=1", headers, model="claude-opus-5-6")
    rig.post()
    assert not {"set-cookie", "anthropic-organization-id"} & set(reply.headers)
    assert rig.tried() == [(KEYS[0], SONNET)] * 2
    assert rig.seen[0][0].headers["anthropic-beta"] == "a-1,b-2"
    for request, _ in rig.seen:
        assert not {"cookie", "x-more", "authorization"} & set(request.headers)
        assert (request.url.path, request.url.query) == ("/v1/messages", "")


def test_nothing_else_reaches_the_provider(rig, monkeypatch):
    assert rig.post(headers={}).status_code == 401
    assert rig.post(headers={"x-api-key": "other"}).status_code == 401
    assert rig.post("/v1/messages/batches").status_code == 404
    assert httpx.get(rig.url + "/v1/messages", headers=AUTH).status_code == 405
    for path in ("/v1/messages", "/v1/messages/count_tokens"):
        assert "web_search" in rig.post(path, tools=[{"type": "web_search_20250305"}]).text
    monkeypatch.setattr(proxy, "MAX_BODY_BYTES", 1000)
    assert rig.post(system="x" * 1000).status_code == 413
    assert rig.seen == rig.usages == []


def test_the_provider_gets_what_was_checked(rig):
    twice = '{"tools": [{"type": "web_search_20250305"}], "tools": [], ' + json.dumps(REQUEST)[1:]
    assert httpx.post(rig.url + "/v1/messages", content=twice, headers=AUTH).status_code == 200
    assert b"web_search" not in asyncio.run(rig.seen[0][0].body())


def test_counting_tokens_is_free_and_optional(rig):
    rig.script = [JSONResponse({"input_tokens": 9}), failure(404)]
    assert rig.post("/v1/messages/count_tokens").json() == {"input_tokens": 9}
    assert rig.post("/v1/messages/count_tokens").status_code == 404
    assert rig.usages == rig.refusals == []


def test_a_side_call_that_is_refused_is_not_why_the_stage_ended(rig):
    rig.script = [failure(401)]
    assert rig.post("/v1/messages/count_tokens").status_code == 402
    assert rig.refusals == []


def test_no_key_comes_back(rig):
    echo = " ".join(KEYS)
    whole = b"".join(events(echo))

    async def in_pieces():
        for start in range(0, len(whole), 9):
            yield whole[start : start + 9]
            await asyncio.sleep(0.001)

    plain = JSONResponse({"text": echo}, headers={"request-id": echo})
    rig.script = [stream(in_pieces()), plain, failure(400, echo), failure(401, echo)]
    for _ in range(4):
        reply = rig.post()
        assert "[key]" in reply.text
        assert "provider-key" not in f"{reply.text}{reply.headers.raw}{rig.refusals}"
    assert rig.usages[0].cost_usd == pytest.approx(COST)


def test_an_unpriced_model_is_dear():
    with model_proxy(model="home-made") as rig:
        rig.post()
    assert rig.usages[0].cost_usd == pytest.approx((13_000 * 15 + 500 * 75) / 1e6)


def test_a_reply_without_usage_is_not_free(rig):
    rig.script = [JSONResponse({"content": []})]
    rig.post()
    assert rig.usages[0].cost_usd > 0


@pytest.mark.parametrize("abandoned", [True, False])
def test_an_unfinished_stream_counts(rig, abandoned):
    async def unfinished():
        yield b"".join(events("word " * 300)[:3])
        await asyncio.sleep(60 if abandoned else 0.05)
        raise ConnectionError

    rig.script = [stream(unfinished())]
    with httpx.stream("POST", rig.url + "/v1/messages", json=REQUEST, headers=AUTH) as reply:
        wanted = "word" if abandoned else "event: error"
        assert any(wanted in line for line in reply.iter_lines())
    eventually(lambda: rig.usages)
    assert rig.usages[0].cache_read_tokens == 10_000
    assert rig.usages[0].output_tokens >= 300
    assert rig.post().status_code == 200
    assert len(rig.usages) == 2


@pytest.mark.parametrize(
    ("limit", "cause"), [({"turns": 3}, Cause.TURNS), ({"budget_usd": COST * 2.5}, Cause.BUDGET)]
)
def test_parallel_calls_cannot_pass_a_limit(limit, cause):
    with model_proxy(**limit) as rig, ThreadPoolExecutor(12) as pool:
        until = time.monotonic() + 0.3
        rig.hold = lambda: time.monotonic() < until
        replies = list(pool.map(lambda _: rig.post(stream=True, system="x" * 13_000), range(12)))
    assert sorted(reply.status_code for reply in replies) == [200] * 3 + [402] * 9
    assert len(rig.seen) == 3
    assert {refusal[0] for refusal in rig.refusals} == {cause}


def test_a_request_that_is_sent_slowly_is_judged_as_things_stand_at_its_end(rig):
    def body():
        yield b" "
        time.sleep(0.2)
        rig.granted = replace(rig.granted, budget_usd=0)
        yield json.dumps(REQUEST).encode()

    reply = httpx.post(f"{rig.url}/v1/messages", content=body(), headers=AUTH)
    assert (reply.status_code, rig.seen) == (402, [])


@pytest.mark.parametrize("size", [0, 1, 17, 91_000, 199_999, 200_001, 32 << 20])
def test_what_is_held_for_a_call_covers_its_worst_case(size):
    tariff = Tariff(SONNET)
    assert (
        tariff.worst_case(size, 1000) <= tariff.ceiling(size, 1000) <= tariff.worst_case(size * 9 // 8, 1000)
    )


def test_calls_run_side_by_side_while_there_is_room(rig):
    rig.hold = lambda: True
    with ThreadPoolExecutor(proxy.MAX_OPEN_REQUESTS) as pool:
        calls = [pool.submit(rig.post) for _ in range(proxy.MAX_OPEN_REQUESTS)]
        eventually(lambda: len(rig.seen) == len(calls))
        one_more = rig.post()
        rig.hold = lambda: False
    assert one_more.status_code == 429
    assert {call.result().status_code for call in calls} == {200}


def test_the_last_call_asks_for_no_more_than_the_budget_buys():
    with model_proxy(budget_usd=0.15) as rig:
        rig.post(max_tokens=32_000, thinking={"type": "enabled", "budget_tokens": 31_999})
    body = rig.seen[0][1]
    assert body["thinking"]["budget_tokens"] < body["max_tokens"] == pytest.approx(10_000, abs=1)


def test_exhausted_quota_tries_each_key_and_then_the_fallback(rig):
    rig.script = [spent(), spent()]
    assert rig.post().status_code == rig.post().status_code == 200
    assert rig.tried() == [(KEYS[0], SONNET), (KEYS[1], SONNET), (KEYS[0], HAIKU), (KEYS[0], HAIKU)]
    assert [usage.model for usage in rig.usages] == [HAIKU, HAIKU]
    assert "provider-key" not in str(rig.slots)

    rig.slots = dict.fromkeys(rig.slots, time.time() - 1)
    rig.post()
    assert rig.tried()[-1] == (KEYS[0], SONNET)


def test_with_nothing_left_the_stage_stops_until_the_first_reset(rig):
    rig.script = [spent(), failure(429, headers={"retry-after": "600"}), spent(), spent()]
    assert rig.post().status_code == rig.post().status_code == 402
    assert len(rig.seen) == 4
    for cause, _, resume_at in rig.refusals:
        assert (cause, resume_at) == (Cause.QUOTA, pytest.approx(time.time() + 600, abs=60))


def test_a_brief_limit_only_waits(rig):
    rig.script = [failure(429, headers={"retry-after": "1"}), failure(529)]
    started = time.monotonic()
    assert rig.post().status_code == 200
    assert time.monotonic() - started >= 1
    assert rig.tried() == [(KEYS[0], SONNET)] * 3
    assert (rig.slots, len(rig.usages)) == ({}, 1)


@pytest.mark.parametrize(
    ("reply", "named"),
    [
        (failure(529, "Overloaded"), "stayed unavailable: HTTP 529 Overloaded"),
        (failure(401), "HYDRA_MODEL_KEY (key 1 of 2)"),
        (failure(404), f"does not serve {SONNET}"),
        (RedirectResponse("/elsewhere"), "HYDRA_MODEL_URL"),
    ],
)
def test_a_lasting_failure_ends_the_stage(reply, named):
    with model_proxy(patience=0) as rig:
        rig.script = [reply]
        assert rig.post().status_code == 402
    [(cause, detail, _)] = rig.refusals
    assert (cause, len(rig.seen), rig.usages) == (Cause.MODEL, 1, [])
    assert named in detail


@pytest.mark.parametrize("keys", [(), ("provider-key\nsecond line",), ("provider-key\u2026",)])
def test_a_missing_or_malformed_key_is_named(keys):
    with model_proxy(keys=keys) as rig:
        reply = rig.post()
    assert "HYDRA_MODEL_KEY" in reply.text
    assert "provider-key" not in reply.text


def test_an_unreachable_provider_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with model_proxy(url=f"http://127.0.0.1:{closed.getsockname()[1]}", patience=0) as rig:
            assert "HYDRA_MODEL_URL cannot be reached" in rig.post().text
    assert rig.usages == []
