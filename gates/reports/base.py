"""What the report readers share."""

import json
from dataclasses import dataclass
from xml.etree import ElementTree

import msgspec

from gates.results import Finding
from gates.verdicts import count

NO_TEST_RAN = "no test ran"


class ReportError(Exception):
    """The report does not show that anything was checked. The message follows the report's name."""


@dataclass(frozen=True)
class Report:
    findings: tuple[Finding, ...]
    summary: str
    tests: bool = False
    partial: bool = False
    """Something kept the tool from checking the rest."""


class JsonObject(msgspec.Struct, frozen=True, rename="camel"):
    pass


def list_findings(findings: list[Finding]) -> Report:
    return Report(tuple(findings), count(len(findings), "finding"))


def list_red_tests(findings: list[Finding], ran: int, *, unloaded: int) -> Report:
    """`unloaded` of those that ran are no tests, but files that could not be loaded."""
    if not ran:
        raise ReportError(f"shows that {NO_TEST_RAN}")
    summary = (
        f"{len(findings)} of {count(ran, 'test')} failed" if findings else f"{count(ran, 'test')} passed"
    )
    return Report(tuple(findings), summary, tests=True, partial=unloaded == ran)


def line_number(number: int | None) -> int:
    return number if number and 0 < number < 1 << 31 else 0


def parse_json[T](data: bytes, shape: type[T], name: str) -> T:
    try:
        return msgspec.convert(json.loads(data), shape)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise ReportError(f"is not valid {name} ({error})") from None


def whole_number(text: str | None) -> int:
    """An attribute's value, or 0 if it is absent or is no count."""
    return int(text) if text and text.isdecimal() and len(text) < 10 else 0


class _NoDoctype(ElementTree.TreeBuilder):
    def doctype(self, name: str, pubid: str | None, system: str | None) -> None:
        raise ReportError("has a DOCTYPE, which reports may not have")


def parse_xml(data: bytes, *roots: str) -> ElementTree.Element:
    try:
        root = ElementTree.fromstring(data.lstrip(), ElementTree.XMLParser(target=_NoDoctype()))
    except (ElementTree.ParseError, LookupError, ValueError) as error:  # the last two: a bad encoding
        raise ReportError(f"is not valid XML ({error})") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if root.tag not in roots:
        raise ReportError(f"starts with <{root.tag[:40]}>, not <{roots[0]}>; is its format right?")
    return root
