"""Has a small model choose probes. It never sees what they print, and its own words are never the answer."""

from typing import Annotated

import httpx
import msgspec

from agents.context.files import CannotLook
from agents.context.probes import PROBES, Evidence, run_probe

_MOST = 3
_SECONDS = 120
_MENU = "\n".join(
    f"{name}: {probe.tells}." + (f" Argument: {probe.argument}." if probe.argument else "")
    for name, probe in PROBES.items()
)
_INSTRUCTIONS = (
    f"Choose the fewest probes, at most {_MOST}, that answer a question about this repository or machine. "
    f"Reply with JSON only.\n\n{_MENU}"
)
_EXAMPLES = {
    "Who last edited docs/setup.md?": ("log", "docs/setup.md"),
    "Is anything uncommitted?": ("status", ""),
    "Where is parse_date used?": ("search", "parse_date"),
}


def _object(**properties: object) -> dict[str, object]:
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


_CHOICE = _object(probe={"type": "string", "enum": [*PROBES]}, argument={"type": "string", "maxLength": 120})
_SCHEMA = _object(probes={"type": "array", "items": _CHOICE, "minItems": 1, "maxItems": _MOST})


class _Choice(msgspec.Struct, frozen=True):
    probe: str
    argument: str = ""


class _Plan(msgspec.Struct):
    probes: Annotated[list[_Choice], msgspec.Meta(min_length=1, max_length=_MOST)]


def ask(question: str, *, url: str, model: str, key: str) -> list[Evidence]:
    reply = _complete(question, url, model, key)
    try:
        choices = msgspec.json.decode(reply, type=_Plan).probes
    except msgspec.DecodeError as problem:
        raise CannotLook(f"The model chose no probes: {problem}.") from None
    for choice in choices:
        if choice.probe not in PROBES:
            raise CannotLook(f"The model chose {choice.probe[:40]!r}, which is not a probe.")
    distinct = {(each.probe, each.argument if PROBES[each.probe].argument else ""): None for each in choices}
    return [run_probe(*choice) for choice in distinct]


def _complete(question: str, url: str, model: str, key: str) -> str:
    messages = [{"role": "system", "content": _INSTRUCTIONS}]
    for example, choice in _EXAMPLES.items():
        answer = msgspec.json.encode(_Plan([_Choice(*choice)])).decode()
        messages += [{"role": "user", "content": example}, {"role": "assistant", "content": answer}]
    body = {
        "model": model,
        "messages": [*messages, {"role": "user", "content": question.encode(errors="replace").decode()}],
        "temperature": 0,
        "max_tokens": 400,
        "response_format": {"type": "json_schema", "json_schema": {"name": "plan", "schema": _SCHEMA}},
    }
    try:
        response = httpx.post(
            f"{url.rstrip('/').removesuffix('/v1')}/v1/chat/completions",
            json=body,
            headers={"authorization": f"Bearer {key.strip()}"} if key.strip() else {},
            timeout=_SECONDS,
            trust_env=False,
        )
    except (httpx.HTTPError, httpx.InvalidURL) as problem:
        raise CannotLook(f"No answer from the model at HYDRA_ASK_URL: {problem}") from None
    if not response.is_success:
        raise CannotLook(f"The model's server answered {response.status_code}: {response.text[:300]}")
    try:
        return str(response.json()["choices"][0]["message"]["content"])
    except ValueError, LookupError, TypeError:
        raise CannotLook("The server at HYDRA_ASK_URL did not answer with a chat completion.") from None
