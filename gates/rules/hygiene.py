"""What should be in no repository."""

import re
from bisect import bisect
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from gates.rules.git import git, ignoring_patterns
from gates.rules.model import Hit, Rule, file_rule, hit
from gates.rules.paths import any_file
from gates.rules.snapshot import Snapshot
from gates.rules.source import Source
from gates.syntax import is_prose
lazy from gates.secrets import find_secrets  # Slow to import, and a cached run does not need it.

_MARKER = re.compile(rb"\n(<{7}|>{7})(?= |\n|\Z)")
_FENCE = re.compile(rb"^[ \t]*(?:```|~~~)", re.MULTILINE)


@file_rule(
    "conflict-markers",
    "general",
    any_file,
    summary="A merge's conflict markers are left in a file.",
    advice="Resolve the conflict: keep the right lines from both sides, and delete the three marker lines.",
)
def conflict_markers(source: Source) -> Iterator[Hit]:
    if b"<<<<<<<" not in source.data and b">>>>>>>" not in source.data:
        return
    is_markdown = source.path.lower().endswith((".md", ".mdx"))
    fences = [match.start() for match in _FENCE.finditer(source.data)] if is_markdown else []
    is_open = False
    for match in _MARKER.finditer(b"\n" + source.data):
        offset, opens = match.start(), match[1].startswith(b"<")
        node = source.node_at(offset)
        # Git also puts markers into comments, so only a string or a fenced example is excused.
        is_quoted = node and is_prose(node) and not source.in_comment(offset) and node.type != "text"
        if not (is_quoted or bisect(fences, offset) % 2):
            if opens or not is_open:
                yield hit(source, source.line_at(offset), "A conflict marker is left in the file.")
            is_open = opens


@file_rule(
    "secrets",
    "general",
    any_file,
    summary="A provider's token or a private key is in a file.",
    advice="Take it out and read it from the environment or a secret store. If it was ever pushed, have it "
    "revoked. In a test, build the value at run time.",
)
def secrets(source: Source) -> Iterator[Hit]:
    for secret in find_secrets(source.text):
        yield hit(source, secret.line, f"This line holds a secret of the kind {secret.kind}.")


def _ignoring_patterns(tree: Snapshot, ignore_files: list[str]) -> dict[str, str]:
    """Git itself matches, in an empty repository, where no personal list of ignored files has a say."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        git(folder, "init", "--quiet", "--template=")
        for path in ignore_files:
            if {"..", ".git", ""}.isdisjoint(path.lower().split("/")):
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(tree.source(path).data)
        return ignoring_patterns(folder, tree.blobs)


def _ignored_files(tree: Snapshot) -> Iterator[Hit]:
    ignore_files = [path for path in tree.blobs if path.rpartition("/")[2] == ".gitignore"]
    if not ignore_files:
        return
    inputs = [*tree.blobs, *(tree.blobs[path] for path in ignore_files)]
    matches = tree.library.cache.table("ignored", inputs, lambda: _ignoring_patterns(tree, ignore_files))
    for path, pattern in matches.items():
        if path.rpartition("/")[2] not in (".gitignore", ".gitkeep", ".keep"):
            yield Hit(
                path, 0, "This file is tracked, but .gitignore ignores it.", detail=f"Pattern: {pattern}"
            )


ignored_files = Rule(
    id="gitignore-then-commit",
    group="general",
    summary="A tracked file matches a pattern in `.gitignore`.",
    advice="If the file is build output or local state, run `git rm --cached` on it. If it belongs in the "
    "repository, narrow the pattern or add a `!` exception.",
    check=_ignored_files,
)

RULES = (conflict_markers, secrets, ignored_files)
