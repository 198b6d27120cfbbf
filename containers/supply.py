"""The stage's requests for the rest of its workspace."""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse
from pathlib import Path
from shutil import copyfileobj
from typing import IO

CHUNK_BYTES = 1 << 20
IO_SECONDS = 300
TRIES = 5


class SupplyError(Exception):
    pass


class Interrupted(SupplyError):
    """The gateway may be restarting."""


class Supply:
    def __init__(self, gateway: str, token: str) -> None:
        self._address = gateway.removeprefix("http://")
        self._token = token

    @contextmanager
    def request(
        self, method: str, path: str, body: IO[bytes] | None = None, headers: Mapping[str, str] = frozendict()
    ) -> Iterator[HTTPResponse]:
        try:
            with closing(HTTPConnection(self._address, timeout=IO_SECONDS, blocksize=CHUNK_BYTES)) as link:
                link.request(
                    method, f"/provision/{path}", body, {"Authorization": f"Bearer {self._token}", **headers}
                )
                response = link.getresponse()
                if response.status >= 300:
                    said = f"{response.status}: {response.read(500).decode(errors='replace')}"
                    raise (Interrupted if response.status >= 500 else SupplyError)(
                        f"The gateway answered {said}"
                    )
                yield response
        except (HTTPException, ConnectionError, TimeoutError) as problem:
            raise Interrupted(f"The transfer was cut short: {type(problem).__name__}") from None

    def download(self, blob: str, target: Path) -> None:
        for left in reversed(range(TRIES)):
            try:
                with self.request("GET", f"blobs/{blob}") as response, target.open("wb") as file:
                    copyfileobj(response, file, CHUNK_BYTES)
            except Interrupted:
                if not left:
                    raise
                time.sleep(1)
            else:
                return
