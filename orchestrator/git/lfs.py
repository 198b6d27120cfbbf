"""Downloads Git LFS objects through the batch API, without the git-lfs program or a repository's settings."""

import hashlib
import tempfile
import time
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import batched
from pathlib import Path
from typing import IO

import httpx
import msgspec

from orchestrator.forge.base import Remote, Unavailable
from orchestrator.git.sources import SourceError

BATCH = 100
SECONDS = 600
MEDIA_TYPE = "application/vnd.git-lfs+json"
ANSWER_BYTES = 4 << 20


class _Action(msgspec.Struct):
    href: str
    header: dict[str, str] | None = None


class _Object(msgspec.Struct):
    oid: str
    actions: dict[str, _Action] | None = None


class _Answer(msgspec.Struct):
    objects: list[_Object]


def download(remote: Remote, sizes: Mapping[str, int]) -> Iterator[tuple[str, IO[bytes]]]:
    """Each object by its id, checked against that id and its size."""
    if remote.url.startswith("/"):
        yield from _from_folder(Path(remote.url), sizes)
        return
    credential = _credential(remote)
    site = httpx.URL(remote.url)
    try:
        with httpx.Client(timeout=60) as client:
            for batch in map(dict, batched(sizes.items(), BATCH, strict=False)):
                actions = _actions(client, remote.url, credential, batch)
                for oid, size in batch.items():
                    if oid not in actions:
                        raise SourceError(f"The server does not have the LFS object {oid}.")
                    url = httpx.URL(actions[oid].href)
                    same_site = (url.scheme, url.netloc) == (site.scheme, site.netloc)
                    headers = httpx.Headers(credential if same_site else {})
                    headers.update(actions[oid].header or {})
                    with client.stream("GET", url, headers=headers, follow_redirects=True) as response:
                        _check_status(response)
                        with _verified(oid, size, response.iter_bytes()) as file:
                            yield oid, file
    except httpx.InvalidURL, httpx.UnsupportedProtocol, msgspec.DecodeError:
        raise SourceError("The LFS server's answer cannot be read.") from None
    except httpx.HTTPError as problem:
        raise Unavailable(f"The LFS server at {site.host} failed: {type(problem).__name__}") from None


def _credential(remote: Remote) -> dict[str, str]:
    name, _, value = remote.config.get("http.extraHeader", "").partition(": ")
    # Gitea takes a token as such for git, but only as a password for LFS.
    if value.startswith("token "):
        value = f"Basic {b64encode(value.replace('token ', 'hydra:', 1).encode()).decode()}"
    return {name: value} if name else {}


def _actions(
    client: httpx.Client, url: str, credential: Mapping[str, str], sizes: Mapping[str, int]
) -> dict[str, _Action]:
    objects = [{"oid": oid, "size": size} for oid, size in sizes.items()]
    with client.stream(
        "POST",
        f"{url.removesuffix('.git')}.git/info/lfs/objects/batch",
        headers={"Accept": MEDIA_TYPE, "Content-Type": MEDIA_TYPE, **credential},
        json={"operation": "download", "transfers": ["basic"], "objects": objects},
    ) as response:
        _check_status(response)
        body = b"".join(_limited(response.iter_bytes(), ANSWER_BYTES))
    answer = msgspec.json.decode(body, type=_Answer)
    return {
        each.oid: each.actions["download"]
        for each in answer.objects
        if each.actions and "download" in each.actions
    }


def _check_status(response: httpx.Response) -> None:
    if not response.is_success:
        passing = response.is_server_error or response.status_code == 429
        raise (Unavailable if passing else SourceError)(f"The LFS server answered {response.status_code}.")


def _from_folder(checkout: Path, sizes: Mapping[str, int]) -> Iterator[tuple[str, IO[bytes]]]:
    for oid, size in sizes.items():
        paths = (checkout / folder / "lfs/objects" / oid[:2] / oid[2:4] / oid for folder in (".git", "."))
        if not (path := next(filter(Path.is_file, paths), None)):
            raise SourceError(f"The LFS object {oid} is not in this checkout: run `git lfs fetch`.")
        with (
            path.open("rb") as stored,
            _verified(oid, size, iter(partial(stored.read, 1 << 20), b"")) as file,
        ):
            yield oid, file


@contextmanager
def _verified(oid: str, size: int, chunks: Iterable[bytes]) -> Iterator[IO[bytes]]:
    digest = hashlib.sha256()
    with tempfile.TemporaryFile() as file:
        for chunk in _limited(chunks, size):
            digest.update(chunk)
            file.write(chunk)
        if (digest.hexdigest(), file.tell()) != (oid, size):
            raise SourceError(f"The LFS object {oid} does not match its pointer.")
        yield file


def _limited(chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
    deadline = time.monotonic() + SECONDS
    for chunk in chunks:
        size -= len(chunk)
        if size < 0:
            raise SourceError("The LFS server sent more than was asked for.")
        if time.monotonic() > deadline:
            raise Unavailable(f"An LFS download took more than {SECONDS} seconds.")
        yield chunk
