"""What differs between the base and the head, and which findings the head inherits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from gates.rules.model import Hit, Reader
from gates.rules.snapshot import Snapshot

_COMMON_LINE = 20  # a line in more deleted files than this says nothing about which one was renamed


class Change:
    def __init__(self, base: Snapshot, head: Snapshot, recordings: Change | None = None) -> None:
        self.base = base
        self.head = head
        self.recordings = recordings
        """What happened to the browser stage's files, which are in neither tree."""
        head.base = base
        head.library.changed.update(self.changed)

    @cached_property
    def changed(self) -> list[str]:
        """The head's files that are new, renamed or edited."""
        return [path for path, blob in self.head.blobs.items() if self.base.blobs.get(path) != blob]

    @cached_property
    def deleted(self) -> list[str]:
        renamed = set(self._renames.values())
        return [path for path in self.base.blobs if path not in self.head and path not in renamed]

    def old_path(self, path: str) -> str:
        return self._renames.get(path, path)

    def before[T](self, reader: Reader[T], path: str) -> list[T]:
        """The facts of a head's file as it was in the base."""
        return self.base.read(reader, self.old_path(path))

    def inherited(self, before: Iterable[Hit], after: Sequence[Hit]) -> set[int]:
        """The positions in `after` of the hits that were there before. Each old hit excuses one."""
        left = Counter((old.path, old.message, old.code, old.context) for old in before)
        keys = [(self.old_path(new.path), new.message, new.code, new.context) for new in after]
        found = set()
        for index, key in enumerate(keys):
            if left[key] > 0:
                left[key] -= 1
                found.add(index)
        moved = Counter(key[:3] for key in left.elements())
        for index, key in enumerate(keys):
            if index not in found and moved[key[:3]] > 0:
                moved[key[:3]] -= 1
                found.add(index)
        return found

    @cached_property
    def _renames(self) -> dict[str, str]:
        """Old paths by new. As in git, a file is renamed if at least half of it is the same."""
        added = [path for path in self.changed if path not in self.base]
        gone = [path for path in self.base.blobs if path not in self.head] if added else []
        by_blob = defaultdict(list)
        for path in reversed(gone):
            by_blob[self.base.blobs[path]].append(path)
        renames = {path: same.pop() for path in added if (same := by_blob.get(self.head.blobs[path]))}

        sizes, holders = {}, defaultdict(list)
        for path in (path for paths in by_blob.values() for path in paths):
            lines = _lines(self.base, path)
            sizes[path] = len(lines)
            for line in lines:
                holders[line].append(path)
        scores = []
        for path in added if sizes else ():
            if path not in renames:
                lines = _lines(self.head, path)
                rare = (olds for line in lines if len(olds := holders.get(line, [])) <= _COMMON_LINE)
                for old, _ in Counter(old for olds in rare for old in olds).most_common(3):
                    shared = len(lines & _lines(self.base, old))
                    scores.append((shared / max(len(lines), sizes[old]), path, old))
        for score, path, old in sorted(scores, reverse=True):
            if score >= 0.5 and path not in renames and sizes.pop(old, 0):
                renames[path] = old
        return renames


def _lines(tree: Snapshot, path: str) -> set[int]:
    return {hash(line) for line in map(bytes.strip, tree.source(path).data.split(b"\n")) if line}
