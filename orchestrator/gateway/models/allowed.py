"""Requests are checked against allow-lists, so a feature that a provider adds is refused."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from orchestrator.gateway.models.wire import Body

BODIES = list[Body]


class Forbidden(ValueError):
    pass


@contextmanager
def parsed(raw: bytes, what: str) -> Iterator[Body]:
    try:
        yield msgspec.json.decode(raw, type=Body)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise Forbidden(f"it is not a {what} request ({error})") from None


def as_object(value: object) -> Body:
    return msgspec.convert(value, Body)


def as_objects(value: object) -> list[Body]:
    return msgspec.convert(value, BODIES)


def only(value: Body, allowed: set[str]) -> None:
    if others := value.keys() - allowed:
        raise Forbidden(f"the field {min(others)!r:.80} is not allowed")


def of_kind(value: Body, allowed: tuple[str | None, ...], what: str) -> None:
    if value.get("type") not in allowed:
        raise Forbidden(f"the {what} type {value.get('type')!r:.80} is not allowed")


def token_count(body: Body, name: str) -> None:
    if not (type(limit := body.get(name)) is int and 0 <= limit <= 1_000_000):
        raise Forbidden(f"{name} must be a whole number, up to a million")
