"""What npm asks of a registry: a package's document, its tarballs, and advisories."""

import asyncio
import re
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from httpx import URL
from starlette.responses import Response

from orchestrator.gateway.packages.addresses import bare, below
from orchestrator.gateway.packages.catalogue import Ask, Place
from orchestrator.gateway.packages.queries import malformed, query_body
from orchestrator.gateway.packages.registries import Registry, Unavailable
from orchestrator.gateway.packages.upstream import JSON, Upstream

WORD = r"[A-Za-z0-9_~-][A-Za-z0-9._~-]{0,213}"
NAME = re.compile(rf"(?:@{WORD}/)?{WORD}")
TARBALL = re.compile(r"[A-Za-z0-9_~-][A-Za-z0-9._~+-]{0,300}\.tgz")
ABBREVIATED = "application/vnd.npm.install-v1+json"
ADVISORIES = "-/npm/v1/security/advisories/bulk"

Document = dict[str, Any]
Query = dict[
    Annotated[str, msgspec.Meta(pattern=rf"\A{NAME.pattern}\Z")],
    list[Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z0-9.+-]{1,256}\Z")]],
]


def tarball_of(path: str) -> tuple[str, str] | None:
    """The package and the file. A lock file's URL may have its registry's own path in front."""
    before, _, after = path.rpartition("/-/")
    *parents, name = before.split("/")
    if parents and parents[-1].startswith("@"):
        name = f"{parents[-1]}/{name}"
    filename = after.rpartition("/")[2]
    return (name, filename) if NAME.fullmatch(name) and TARBALL.fullmatch(filename) else None


class NpmRegistry:
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream

    async def answer(self, ask: Ask, place: Place) -> Response | None:
        if ask.method == "POST" and place.path == ADVISORIES:
            return await self._advisories(ask, place.registries)
        tarball = tarball_of(place.path)
        if not ask.reads or not (tarball or NAME.fullmatch(place.path)):
            return None
        name = tarball[0] if tarball else place.path
        whole = place.base == ask.shelves["npm"].built_in
        registries = _holding(ask, name) if whole else place.registries[:1]
        if tarball:
            response = await self._tarball(ask, registries, *tarball)
        else:
            response = await self._package(ask, registries, name, place.base)
        if response is None:
            raise Unavailable(
                404, "No registry has it. If it is private, add its own to `packages.registries`."
            )
        return response

    async def locked(self, ask: Ask) -> Response | None:
        """A tarball at a registry that is not listed comes from those that are. npm checks its hash."""
        tarball = tarball_of(ask.url.path)
        return await self._tarball(ask, _holding(ask, tarball[0]), *tarball) if tarball else None

    async def _package(
        self, ask: Ask, registries: tuple[Registry, ...], name: str, base: URL
    ) -> Response | None:
        short = ABBREVIATED in ask.request.headers.get("accept", "")
        for registry in registries:
            if (document := await self._document(registry, name, short=short)) is not None:
                await asyncio.to_thread(self._relink, document, name, base)
                return Response(msgspec.json.encode(document), media_type=JSON)
        return None

    def _relink(self, document: Document, name: str, base: URL) -> None:
        """Each tarball's address lies below the one that was asked for. It is the real one if that does."""
        document.pop("_attachments", None)
        for filename, dist in _dists(name, document).items():
            usual = f"{base}{name}/-/{filename}"
            if dist.get("tarball") != usual:
                link = bare(self._upstream.original(URL(str(dist.get("tarball")))))
                real = tarball_of(below(base, link) or "") == (name, filename)
                dist["tarball"] = str(link) if real else usual

    async def _document(self, registry: Registry, name: str, *, short: bool) -> Document | None:
        accept = f"{ABBREVIATED}, {JSON};q=0.8" if short else JSON
        page = await self._upstream.index(registry, name.replace("/", "%2f"), accept)
        return await asyncio.to_thread(msgspec.json.decode, page.content, type=Document) if page else None

    async def _tarball(
        self, ask: Ask, registries: tuple[Registry, ...], name: str, filename: str
    ) -> Response | None:
        for registry in registries:
            # Most keep it here, which saves `npm ci` a document for each package.
            with suppress(
                Unavailable
            ):  # some answer a path that they do not know with another status than 404
                if response := await self._upstream.file(
                    registry, f"{name}/-/{filename}", ask.method, ask.cleanup
                ):
                    return response
            if (document := await self._document(registry, name, short=True)) is not None:
                link = _dists(name, document).get(filename, {}).get("tarball")
                if not isinstance(link, str):
                    return None
                return await self._upstream.file(registry, link, ask.method, ask.cleanup)
        return None

    async def _advisories(self, ask: Ask, registries: tuple[Registry, ...]) -> Response:
        try:
            query = msgspec.json.encode(msgspec.json.decode(await query_body(ask), type=Query))
        except msgspec.DecodeError, UnicodeError:
            raise malformed() from None
        registry = ([each for each in registries if not each.scope] or registries)[-1]
        return Response(await self._upstream.query(registry, ADVISORIES, query, JSON), media_type=JSON)


def _holding(ask: Ask, name: str) -> tuple[Registry, ...]:
    """Where to look, in order. A scope that has its own registry is never looked for elsewhere."""
    scope = name.rpartition("/")[0]
    own = [each for each in ask.shelves["npm"].registries if scope and each.scope == scope]
    if not own:
        return tuple(each for each in ask.usable("npm") if not each.scope)
    if allowed := [each for each in own if ask.caller.may_use(each.entry)]:
        return (allowed[0],)
    raise ask.caller.refusal("packages.registries")


def _dists(name: str, document: Document) -> dict[str, Document]:
    """Each version's `dist` object itself, by the usual name of its tarball."""
    versions = msgspec.convert(document.get("versions", {}), dict[str, Document])
    return {
        f"{name.rpartition('/')[2]}-{version}.tgz": manifest["dist"]
        for version, manifest in versions.items()
        if isinstance(manifest.get("dist"), dict)
    }
