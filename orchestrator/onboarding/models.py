"""Asks each model, with each key, for a few tokens. A tool is on offer, as it is in a stage."""

import time

import httpx
import msgspec

from agents.engines.reasoning import NEEDS_RESPONSES, needs_responses_api
from orchestrator.gateway.models.failures import Kind, classify
from orchestrator.gateway.models.messages import Messages
from orchestrator.gateway.models.mount import providers_of
from orchestrator.gateway.models.provider import Model
from orchestrator.gateway.models.wire import Body
from orchestrator.onboarding.results import Outcome
from orchestrator.settings import Settings
from orchestrator.worker.casting import PERSONAS, models_for

TOKENS = 16
PATIENCE_SECONDS = 120  # a local server may first have to load its model
TOOL: Body = {"name": "wait", "description": "Does nothing."}
NO_ARGUMENTS = {"type": "object", "properties": {}}
ANOTHER_MODEL = "Choose a model that takes tools in chat completions (docs/models.md)."


def check(settings: Settings) -> Outcome | list[Outcome]:
    providers = providers_of(settings)
    casts = [models_for(settings, stage) for stage in PERSONAS]
    names = dict.fromkeys(
        name for cast in casts for name in (cast.model, cast.fallback, cast.explore) if name
    )
    if not all(providers.model(cast.model).provider.keys for cast in casts):
        return Outcome("fail", "There is no model key.", "Set HYDRA_MODEL_KEY (docs/models.md).")
    with httpx.Client(timeout=httpx.Timeout(PATIENCE_SECONDS, connect=10)) as client:
        outcomes = [
            _ask(client, model, number)
            for model in map(providers.model, names)
            for number in range(len(model.provider.keys))
        ]
    faults = [outcome for outcome in outcomes if outcome.status != "pass"]
    return faults or Outcome("pass", f"Answered: {', '.join(names)}.")


def _ask(client: httpx.Client, model: Model, number: int) -> Outcome:
    provider, wire = model.provider, model.provider.wire
    key = provider.keys[number]
    who = f"{model}, with key {number + 1}" if len(provider.keys) > 1 else str(model)
    address = f"Check {provider.url_setting}, its wire format and the model's name."
    body: Body = {"messages": [{"role": "user", "content": "Say OK."}]}
    if isinstance(wire, Messages):
        body |= {"model": model.name, "max_tokens": TOKENS, "tools": [TOOL | {"input_schema": NO_ARGUMENTS}]}
    elif needs_responses_api(model.name):
        return Outcome("fail", f"{who} {NEEDS_RESPONSES}.", ANOTHER_MODEL)
    else:
        body["tools"] = [{"type": "function", "function": TOOL | {"parameters": NO_ARGUMENTS}}]
        body, _ = wire.fitted(wire.capped(body, TOKENS), {}, model.name)
    headers = {**wire.passed_headers({}), **(wire.key_headers(key) if key else {})}
    try:
        reply = client.post(wire.address(provider.url, wire.path), json=body, headers=headers)
        if reply.is_success:
            wire.answer(reply.content)
            return Outcome("pass", who)
    except httpx.LocalProtocolError, UnicodeEncodeError:
        return Outcome("fail", f"{who}: the key cannot go in a header.", f"Check {provider.key_setting}.")
    except (httpx.HTTPError, httpx.InvalidURL) as problem:
        return Outcome("error", f"{who}: no answer ({type(problem).__name__}).", address)
    except msgspec.MsgspecError, UnicodeError:
        return Outcome("fail", f"{who}: the answer is not a model's.", address)
    failure = classify(reply.status_code, reply.headers, provider.scrub(reply.content), time.time())
    mends = {
        Kind.KEY: f"Check {provider.key_setting}.",
        Kind.QUOTA: f"Raise the provider's spending limit, or add a key to {provider.key_setting}.",
        Kind.BRIEF: "The provider is busy. Try again.",
    }
    summary = f"{who}: {failure.message}"
    if "v1/responses" in failure.message:
        return Outcome("fail", summary, ANOTHER_MODEL)
    return Outcome(
        "error" if failure.kind is Kind.BRIEF else "fail", summary, mends.get(failure.kind, address)
    )
