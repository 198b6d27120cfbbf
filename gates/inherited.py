"""Tells the findings that the base already had from those that a change brought.

A finding is known by its file, rule, message and the text of its line, so it may move within the file, and
the file may be renamed. A red test is known by its name alone.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path

from msgspec.structs import replace

from gates.results import Finding, GateResult, Status
from gates.verdicts import count

FINGERPRINT_BYTES = 8
RENAMES = ("--name-status", "--find-renames", "-l5000", "--diff-filter=R")
"""The options of a git diff for `old_names`."""

_MAX_SOURCE_BYTES = 8 << 20
# Messages quote line numbers and sizes, which any edit nearby changes.
_NUMBER = re.compile(r"(?<![\w-])\d+(\.\d+)*(?![\w-])")
_LAYOUT = re.compile(rb"[\s'\",;]|\xef\xbb\xbf")


def old_names(fields: Sequence[str]) -> dict[str, str]:
    """Each renamed file's path on the base, from the fields of `git diff -z` with RENAMES."""
    return dict(zip(fields[2::3], fields[1::3], strict=True))


def fingerprints(results: Iterable[GateResult], root: Path) -> dict[str, bytes]:
    """What a `Baseline` keeps of the results for the checkout at `root`."""
    return {
        result.id: b"".join(_fingerprints(result, root, {})) for result in results if is_divisible(result)
    }


def is_divisible(result: GateResult) -> bool:
    """Whether the gate is red for its findings alone."""
    return result.status is Status.FAIL and bool(result.findings) and not result.partial


def subtract(result: GateResult, base: bytes, root: Path, renamed: Mapping[str, str]) -> GateResult:
    """Mark the findings that `base` holds too. The gate passes if it has no others."""
    if not (base and is_divisible(result)):
        return result
    left = Counter(base[at : at + FINGERPRINT_BYTES] for at in range(0, len(base), FINGERPRINT_BYTES))
    findings = []
    for finding, fingerprint in zip(result.findings, _fingerprints(result, root, renamed), strict=True):
        findings.append(replace(finding, inherited=left[fingerprint] > 0))
        left[fingerprint] -= 1
    if not (inherited := sum(finding.inherited for finding in findings)):
        return result
    new = len(findings) - inherited
    return replace(
        result,
        status=Status.FAIL if new else Status.PASS,
        summary=f"{count(new, 'new failing test' if result.tests else 'new finding')}, {inherited} inherited",
        findings=tuple(findings),
        inherited=inherited,
    )


def _fingerprints(result: GateResult, root: Path, renamed: Mapping[str, str]) -> list[bytes]:
    lines = lru_cache(16)(lambda path: _source_lines(root, path))
    old_test_name = _test_renamer(renamed if result.tests else {})

    def identity(finding: Finding) -> tuple[object, ...]:
        if result.tests:
            return (old_test_name(finding.rule),)
        path = renamed.get(finding.path, finding.path)
        message = finding.message.replace(finding.path, path) if finding.path else finding.message
        source = b"".join(lines(finding.path)[finding.line - 1 : finding.line]) if finding.line else b""
        return path, finding.rule, _NUMBER.sub("", message), _LAYOUT.sub(b"", source[:1000])

    return [
        blake2b(ascii(identity(finding)).encode(), digest_size=FINGERPRINT_BYTES).digest()
        for finding in result.findings
    ]


def _test_renamer(renamed: Mapping[str, str]) -> Callable[[str], str]:
    """A test's name may start with its file's path, or with that path as a dotted module."""

    def module(path: str) -> str:
        return path.rpartition(".")[0].replace("/", ".")

    old = {module(new): module(path) for new, path in renamed.items()} | dict(renamed)

    def rename(name: str) -> str:
        ends = [match.start() for match in re.finditer(r"[.:]|\Z", name[:1000]) if match.start()]
        return next((old[name[:end]] + name[end:] for end in reversed(ends) if name[:end] in old), name)

    return rename


def _source_lines(root: Path, name: str) -> list[bytes]:
    try:
        path = Path(os.path.realpath(root / name))
        if (
            path.is_relative_to(root.resolve())
            and path.is_file()
            and path.stat().st_size <= _MAX_SOURCE_BYTES
        ):
            return path.read_bytes().splitlines()
    except OSError, ValueError:
        pass  # a report may name anything
    return []
