"""The simple repository API (PEP 503) for pip and uv, and a release's vulnerabilities for pip-audit."""

import asyncio
import re
from html import escape
from html.parser import HTMLParser
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urldefrag, urljoin, urlsplit

import msgspec
from httpx import URL
from starlette.responses import HTMLResponse, Response

from orchestrator.gateway.packages.addresses import bare, below, is_local, same_file
from orchestrator.gateway.packages.catalogue import Ask, Place
from orchestrator.gateway.packages.registries import Absent, Registry, Unavailable
from orchestrator.gateway.packages.upstream import JSON, Upstream, no_audits

PROJECT = r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}"
FILENAME = r"[A-Za-z0-9][A-Za-z0-9._+!-]{0,254}"
PATH = re.compile(rf"({PROJECT})(?:/({FILENAME})?)?")
RELEASE = re.compile(rf"({PROJECT})/([0-9][A-Za-z0-9.+!_-]{{0,99}})/json")
DISTRIBUTION = re.compile(r"(?:([^-]+)-.+\.whl|(.+)-[^-]+\.(?:tar\.\w+|tgz|zip))(?:\.metadata)?")
# How the public index, and the mirrors that copy its layout, store a file: under its hash.
PUBLIC_FILE = re.compile(r"/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60}/[^/]+$")
ACCEPT = "application/vnd.pypi.simple.v1+html, text/html;q=0.5"
ATTRIBUTES = (
    "data-core-metadata", "data-dist-info-metadata", "data-requires-python", "data-upload-time",
    "data-yanked",
)  # fmt: skip
REMEMBERED_LINKS = 50_000


class Link(NamedTuple):
    registry: Registry
    url: str
    digest: str
    attributes: str


class Release(msgspec.Struct):
    vulnerabilities: list[Any] | None = None


class PythonIndex:
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._seen: dict[tuple[Registry, str], dict[str, Link]] = {}
        """Saves reading an index twice. Any gateway can serve a file without it."""

    async def answer(self, ask: Ask, place: Place) -> Response | None:
        if not (ask.reads and (found := PATH.fullmatch(place.path))):
            return None
        project = _normalized(found[1])
        if found[2]:
            for registry in place.registries:
                if link := await self._link(registry, project, found[2]):
                    return await self._file(ask, link, found[2])
            return None
        links: dict[str, Link] = {}
        for registry in place.registries:
            links = await self._links(registry, project) | links
            if links and registry.entry:
                break  # so that a public package cannot outbid a private one of the same name
        if links:
            return HTMLResponse(await asyncio.to_thread(self._page, links, place.base))
        if place.base != ask.shelves["pip"].built_in:
            raise Absent
        raise Unavailable(404, "No registry has it. If it is private, add its own to `packages.registries`.")

    async def locked(self, ask: Ask) -> Response | None:
        """What lies beside an index: the files that it links to, and its releases' vulnerabilities."""
        built_in = ask.shelves["pip"].built_in
        if built_in and (release := RELEASE.fullmatch(below(built_in.join("../pypi/"), ask.url) or "")):
            return await self._vulnerabilities(ask, _normalized(release[1]), release[2])
        filename = ask.url.path.rpartition("/")[2]
        if not (re.fullmatch(FILENAME, filename) and (found := DISTRIBUTION.fullmatch(filename))):
            return None
        public = PUBLIC_FILE.search(ask.url.path)
        wanted = URL(str(bare(ask.url)).removesuffix(".metadata"))
        for registry in ask.usable("pip")[:: -1 if public else 1]:
            link = await self._link(registry, _normalized(found[1] or found[2]), filename)
            if link and (public or same_file(self._upstream.original(URL(link.url)), wanted)):
                return await self._file(ask, link, filename)
        return None

    def _page(self, links: dict[str, Link], base: URL) -> str:
        anchors = (
            f'<a href="{escape(self._address(name, link, base))}{link.digest}"{link.attributes}>{name}</a>'
            for name, link in links.items()
        )
        return "<!DOCTYPE html>\n<html><body>\n{}\n</body></html>".format("\n".join(anchors))

    def _address(self, name: str, link: Link, base: URL) -> str:
        """The real one, which a lock file needs, unless the sandbox does not know this registry's."""
        if link.registry.base == base:
            url = bare(self._upstream.original(URL(link.url)))
            if url.scheme == "https" and (url.host == base.host or not is_local(url.host)):
                return str(url)
        return quote(name)

    async def _link(self, registry: Registry, project: str, filename: str) -> Link | None:
        name = filename.removesuffix(".metadata")
        link = self._seen.get((registry, project), {}).get(name)
        # One with a query may have been signed, and have expired.
        return link if link and "?" not in link.url else (await self._links(registry, project)).get(name)

    async def _file(self, ask: Ask, link: Link, filename: str) -> Response:
        parts = urlsplit(link.url)
        url = parts._replace(path=parts.path + (".metadata" if filename.endswith(".metadata") else ""))
        if response := await self._upstream.file(link.registry, url.geturl(), ask.method, ask.cleanup):
            return response
        raise Absent

    async def _links(self, registry: Registry, project: str) -> dict[str, Link]:
        page = await self._upstream.index(registry, f"{project}/", ACCEPT)
        links = await asyncio.to_thread(read_links, registry, str(page.url), page.content) if page else {}
        self._seen.pop((registry, project), None)
        while self._seen and sum(map(len, self._seen.values())) + len(self._seen) > REMEMBERED_LINKS:
            del self._seen[next(iter(self._seen))]
        if links:
            self._seen[registry, project] = links
        return links

    async def _vulnerabilities(self, ask: Ask, project: str, version: str) -> Response:
        """pip-audit takes a 404 for a package with nothing to check, so only such a package gets one."""
        ask.check_audits()
        if not (registries := ask.usable("pip")):
            raise no_audits()
        registry = next((each for each in registries if not each.entry), registries[-1])
        if page := await self._upstream.index(registry, f"../pypi/{project}/{version}/json"):
            release = msgspec.json.decode(page.content, type=Release)
            if release.vulnerabilities is not None:
                return Response(msgspec.json.encode(release), media_type=JSON)
        names = await self._links(registry, project)
        if page or any(f"-{version}-" in name or f"-{version}.tar" in name for name in names):
            raise no_audits()
        raise Absent


def _normalized(project: str) -> str:
    return re.sub(r"[-_.]+", "-", project).lower()


def read_links(registry: Registry, url: str, page: bytes) -> dict[str, Link]:
    """An index page's files, by name."""
    parser = _Page(registry, url)
    parser.feed(page.decode(errors="replace"))
    return parser.links


class _Page(HTMLParser):
    def __init__(self, registry: Registry, url: str) -> None:
        super().__init__()
        self.registry, self.base = registry, url
        self.links: dict[str, Link] = {}

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        try:
            url, digest = urldefrag(urljoin(self.base, given["href"]))
        except KeyError, ValueError:
            return
        filename = unquote(urlsplit(url).path.rpartition("/")[2])
        if tag == "base":
            self.base = url
        elif tag == "a" and re.fullmatch(FILENAME, filename):
            digest = f"#{digest}" if re.fullmatch(r"\w+=[0-9a-fA-F]+", digest) else ""
            kept = "".join(f' {name}="{escape(given[name])}"' for name in ATTRIBUTES if name in given)
            self.links[filename] = Link(self.registry, url, digest, kept)
