"""Plans the archive of a change. It writes nothing: the plan is for a commit, or for `apply`."""

import datetime
import re
from collections.abc import Mapping

from msgspec import Struct

from gates.openspec import changelog, scenario_files
from gates.openspec.changed import ChangedSpec, describe
from gates.openspec.collisions import collisions
from gates.openspec.model import ChangeError
from gates.openspec.problems import Problem, Refused, error, warning
from gates.openspec.source import CHANGES, Source
from gates.openspec.tree import Tree
from gates.openspec.updates import update_specs

_DATED = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}-")


class ArchivePlan(Struct, frozen=True, kw_only=True):
    """All paths are of files, relative to the repository, and no path is in two of the three lists."""

    folder: str
    archived_as: str
    writes: Mapping[str, bytes]
    moves: Mapping[str, str]
    """From each file in `folder` to its place in `archived_as`."""
    deletes: tuple[str, ...]
    """The specs of retired capabilities."""
    warnings: tuple[Problem, ...]
    specs: tuple[ChangedSpec, ...]


def plan_archive(
    tree: Tree,
    name: str,
    *,
    date: datetime.date,
    reference: str = "",
    recordings: Mapping[str, str] = frozendict(),
    written_against: Tree | None = None,
) -> ArchivePlan:
    """Raises ChangeError if the change cannot be archived. Open tasks do not stop it.

    `recordings` maps a `scenario_key` to a path in the repository, or to a URL. `written_against` is the
    repository as the change's author saw it: with it, undoing a later edit of a scenario is refused too.
    """
    source = Source(tree, name)
    destination = _destination(source, date)
    updates = update_specs(source)
    changed = [update for update in updates.specs if update.changed]
    if written_against is not None:
        found: list[Problem] = []
        for update in changed:
            own = [
                requirement for requirement in updates.merged if requirement.capability == update.capability
            ]
            found += collisions(source, written_against, update.path, own)
        if found:
            raise Refused(*found)
    warnings = list(dict.fromkeys(updates.warnings))
    specs = [describe(u.capability, u.path, u.content) for u in changed if u.content]
    warnings += (
        warning(spec.path, 1, f"its front matter is not read: {spec.front_matter_fault}", "correct the YAML")
        for spec in specs
        if spec.front_matter_fault
    )
    writes = scenario_files.ScenarioFiles(tree, destination, recordings).writes(updates)
    if isinstance(log := changelog.find(tree), Problem):
        warnings.append(log)
    else:
        log_path, entries = log
        entry = changelog.entry_for(name, _title(source), reference)
        writes[log_path] = changelog.add_entry(entries, changelog.kind_of(name, updates.merged), entry)
    writes |= {spec.path: spec.content.encode() for spec in specs}
    return ArchivePlan(
        folder=source.folder,
        archived_as=destination,
        writes=writes,
        moves={path: f"{destination}/{source.relative(path)}" for path in source.paths},
        deletes=tuple(update.path for update in changed if update.content is None),
        warnings=tuple(warnings),
        specs=tuple(specs),
    )


def dry_run(source: Source, date: datetime.date) -> list[Problem]:
    """The steps of the archive that can refuse. Returns their warnings."""
    _destination(source, date)
    return update_specs(source).warnings


def _destination(source: Source, date: datetime.date) -> str:
    dated = source.name if _DATED.match(source.name) else f"{date:%Y-%m-%d}-{source.name}"
    folder = f"{CHANGES}/archive/{dated}"
    if source.tree.paths(folder):
        raise Refused(error(folder, 0, "the archive already has this folder", "rename the change"))
    return folder


def _title(source: Source) -> str:
    try:
        return source.change.title
    except ChangeError:
        return source.name
