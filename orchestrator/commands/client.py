"""How a command reaches Hydra. Asking the running service spares it nearly all imports, so it starts fast."""

import json
from collections.abc import Callable
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

lazy import msgspec
lazy from redis import RedisError

from orchestrator.errors import HydraError
from orchestrator.publish.markdown import printable
from orchestrator.variables import DEFAULT_HOME, read_variables
from orchestrator.web import nameplate
from orchestrator.web.endpoints import ENDPOINTS
lazy from orchestrator.settings import load_settings
lazy from orchestrator.store.store import Store
lazy from orchestrator.web.operations import Operations

TIMEOUT_SECONDS = 60

Client = Callable[..., Any]
"""Takes the name of one of `Operations` and its arguments, and gives the answer as JSON would."""


def connect() -> Client:
    given = read_variables(("api_token", "redis_url"))
    if url := given.get("url"):
        token = given.get("api_token", "")
        if not (token and token.isascii() and token.isprintable()):
            raise HydraError("HYDRA_URL needs HYDRA_API_TOKEN, as it is set on that Hydra.")
        return partial(_over_http, url, token)
    home = Path(given.get("home") or DEFAULT_HOME).expanduser()
    if plate := nameplate.read(home, given.get("redis_url", "")):
        return partial(_over_http, *plate)
    return _on_the_store()


def _over_http(url: str, token: str, operation: str, **arguments: object) -> Any:
    method, path = ENDPOINTS[operation]
    path = path.format(run=quote(str(arguments.pop("run", "")), safe="/:"))
    try:
        address = urlsplit(url)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise HydraError("HYDRA_URL must begin with https:// or http://")
        kind = HTTPSConnection if address.scheme == "https" else HTTPConnection
        connection = kind(address.hostname, address.port or kind.default_port, timeout=TIMEOUT_SECONDS)
        target = f"{address.path.rstrip('/')}{path}?{urlencode(arguments)}"
        connection.request(method, target, headers={"Authorization": f"Bearer {token}"})
        response = connection.getresponse()
        body = response.read()
        connection.close()
    except (OSError, HTTPException, ValueError) as problem:
        raise HydraError(f"No Hydra answers at {url}: {problem}") from None
    try:
        answer = json.loads(body)
        if response.status == 200:
            return answer
        message = str(answer["error"])
    except ValueError, KeyError, TypeError:
        message = f"{url} answered {response.status}: {body[:200].decode(errors='replace')}"
    raise HydraError(printable(message))


def _on_the_store() -> Client:
    """Where no web service runs, as on a worker's machine."""
    settings = load_settings()
    operations = Operations(settings, Store(settings))

    def call(operation: str, **arguments: object) -> Any:
        try:
            return msgspec.to_builtins(getattr(operations, operation)(**arguments))
        except RedisError as problem:
            where = "HYDRA_REDIS_URL" if settings.redis_url else f"HYDRA_HOME ({settings.home})"
            raise HydraError(f"No Hydra answers at {where}. Is `hydra serve` running? {problem}") from None

    return call
