"""A run's findings, each with the lines that it is about."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from orchestrator.forge.registry import Forges
from orchestrator.git.command import GitError
from orchestrator.git.mirror import Mirror
from orchestrator.pipeline.run import Attempt, RunKey
from orchestrator.publish.report import shown_commit
from orchestrator.settings import Settings
from orchestrator.text import shorten

MAX_EXCERPTS = 20
MAX_FILE_BYTES = 1 << 20
CONTEXT = 3
ORDER = ("blocker", "warning", "suggestion", "fixed", "inherited")

Excerpt = list[tuple[int, str]]


class Shown(NamedTuple):
    kind: str
    source: str
    title: str
    detail: str
    commit: str
    path: str
    line: int


def findings_of(attempts: Iterable[Attempt]) -> list[Shown]:
    """The gravest first."""
    found = (finding for attempt in attempts for finding in _findings(attempt))
    return sorted(found, key=lambda finding: ORDER.index(finding.kind))


def _findings(attempt: Attempt) -> Iterator[Shown]:
    assert attempt.result is not None
    for remark in attempt.result.findings:
        kind = "fixed" if remark.fixed_in else remark.severity
        yield Shown(
            kind, attempt.stage, remark.title, remark.detail, attempt.commit, remark.path, remark.line
        )
    for gate in attempt.result.gates:
        for item in gate.findings:
            blocks = gate.status == "fail" and not (gate.advisory or item.weakens)
            level = "inherited" if item.inherited else "blocker" if blocks else "warning"
            title, _, more = item.message.partition("\n")
            source, detail = f"{gate.id} {item.rule}".strip(), f"{more}\n{item.advice}".strip()
            yield Shown(level, source, title, detail, shown_commit(attempt), item.path, item.line)


class Excerpts:
    """Reads the workers' mirrors, where they are on this disk. It never fetches."""

    def __init__(self, settings: Settings, forges: Forges) -> None:
        self._settings = settings
        self._forges = forges
        self._around = lru_cache(maxsize=2000)(self._read)

    def of(self, key: RunKey, findings: list[Shown]) -> dict[Shown, Excerpt]:
        placed = [item for item in findings if item.path and item.line > 0][:MAX_EXCERPTS]
        return {item: self._around(key, item.commit, item.path, item.line) for item in placed}

    def _read(self, key: RunKey, commit: str, path: str, line: int) -> Excerpt:
        root, name = self._settings.home / "mirrors", f"{key.forge}:{key.repo}"
        mirror = Mirror(root, name, lambda: self._forges.source(key.forge).remote(key.repo))
        try:
            entry = mirror.entry(commit, path)
            content = mirror.contents([entry.sha])[0] if entry and 0 < entry.size <= MAX_FILE_BYTES else b""
        except GitError, OSError:  # the mirror may be gone, and a model may name any path
            return []
        lines = content.decode(errors="replace").removesuffix("\n").split("\n")
        if not content or b"\0" in content or line > len(lines):
            return []
        first = max(1, line - CONTEXT)
        return list(enumerate((shorten(text, 300) for text in lines[first - 1 : line + CONTEXT]), first))
