"""Gets a run ready for its stages: its rules, its change and its branch. No model is called before that."""

from msgspec.structs import replace

from containers.protocol import Feedback, Stage
from gates.config import RepoConfig
from gates.config_file import ConfigError
from gates.openspec.mentions import mentioned_changes
from gates.openspec.model import Change
from gates.openspec.source import CHANGES
from orchestrator.admission.rules import edits_config, has_code
from orchestrator.git.checkout import change_names, config_at
from orchestrator.git.mirror import Mirror
from orchestrator.pipeline import facts
from orchestrator.pipeline.run import LOCAL, Command, Phase, PullRef, Run, RunKey, Start, Stop, Work
from orchestrator.publish.statuses import is_our_status
from orchestrator.worker.baselines import has_fresh_baseline
from orchestrator.worker.branches import back_up, merge_base_in, push, without_archive
from orchestrator.worker.briefs import Writers
from orchestrator.worker.changes import buildable, is_taken, name_from_title, named_change, rehearse_archive
from orchestrator.worker.context import Context, Halt
from orchestrator.worker.dependencies import Dependencies
from orchestrator.worker.spec_branch import with_named_spec


def prepare(context: Context, subject: str) -> None:
    context.advance(subject, _prepare, Phase.PREPARING, Phase.BLOCKED)


def _prepare(context: Context, run: Run) -> facts.Prepared | facts.Blocked:
    ready = _for_audit if run.goal is Command.AUDIT else _for_issue if run.builds else _for_pull
    try:
        fact = _after_merge(context, run) if run.merged else ready(context, run)
    except Halt as halt:
        if run.pushed and halt.stop.label is Command.BUILD:
            raise Halt(replace(halt.stop, label=Command.RETRY)) from None
        raise
    if isinstance(fact, facts.Blocked):
        return fact
    has_own = fact.pushed and not run.merged
    own = context.mirror(run.key).changes(fact.work.base_commit, fact.head) if has_own else ()
    # After a stop or a rebuild, the baseline itself may be what was wrong.
    trusted = run.start in (Start.BUILD, Start.REVIEW)
    known = trusted and has_fresh_baseline(context.store.blobs, run.key, fact.work)
    return replace(fact, has_baseline=known, has_code=has_code(own), edits_config=edits_config(own))


def unblock(context: Context, _: str) -> None:
    """Something has merged, so each run that waits for a dependency looks again."""
    blocked = [standing.key for standing in context.store.runs.active() if standing.phase is Phase.BLOCKED]
    context.store.outbox.add(*(facts.Effect(facts.Action.PREPARE, str(key)) for key in blocked))


def _after_merge(context: Context, run: Run) -> facts.Prepared:
    """What stopped the run has been mended on the base."""
    work = run.placed
    base = _existing(context.mirror(run.key).fetch(work.base_ref)[0], work.base, Command.RETRY)
    head = base if run.landed_untested else run.head
    return facts.Prepared(
        epoch=run.epoch, work=work, head=head, pushed=True, tasks=run.tasks, keeps_archive=True
    )


def _for_audit(context: Context, run: Run) -> facts.Prepared:
    base_branch = base_branch_of(context, run.key)
    base = _existing(context.mirror(run.key).fetch(f"refs/heads/{base_branch}")[0], base_branch, run.goal)
    work = replace(_work(context, run.key, base_branch, base, base_branch, run.goal), pushable=False)
    return facts.Prepared(epoch=run.epoch, work=work, head=base, pushed=False)


def _for_issue(context: Context, run: Run) -> facts.Prepared | facts.Blocked:
    key, mirror = run.key, context.mirror(run.key)
    label = Command.RETRY if run.work else Command.REBUILD if run.start is Start.REBUILD else run.goal
    base_branch = run.work.base if run.work else base_branch_of(context, key)
    name, named = _change_name(mirror, run, base_branch, label)
    branch = f"feature/{key.number}/{name}"
    base, remote = mirror.fetch(f"refs/heads/{base_branch}", f"refs/heads/{branch}")
    base = _existing(base, base_branch, label)
    work = _work(context, key, base_branch, base, branch, label)
    _check_can_begin(run, work, remote, label)

    starts_over = remote is None or run.start is Start.REBUILD or remote == (run.work and run.work.replaces)
    keeps_archive = False
    if remote is None or starts_over:
        head = with_named_spec(mirror, run, name, base, label) if named else base
    elif run.start is Start.REVIEW:
        head, work = remote, replace(work, base_commit=mirror.merge_base(remote, base) or base)
        keeps_archive = run.archive is not None and mirror.contains(head, run.archive.commit)
    else:
        head = merge_base_in(mirror, run, work, without_archive(mirror, run, remote), base)

    work, tasks = replace(work, change=name), run.tasks
    notices: tuple[str, ...] = ()
    drafts = Stage.SPEC in run.wanted - run.passed or not (named or run.work or is_taken(mirror, head, name))
    if not drafts:
        spec_commit = run.spec_commit if keeps_archive else head
        change = buildable(mirror, spec_commit, name, base_branch, label)
        unbuilt = Stage.BUILD in run.wanted and all(item.stage is not Stage.BUILD for item in run.attempts)
        if (unbuilt or not run.work) and (unmet := Dependencies(context, run, base).unmet(change)):
            return facts.Blocked(run.epoch, unmet)
        work, tasks = replace(work, tasks_file=f"{change.folder}/{change.tasks_file}"), change.tasks
        notices = _spec_notices(mirror, spec_commit, change, work, label)
    elif is_taken(mirror, base, name):
        summary = f"The change {name} exists already, so there is nothing to draft."
        raise Halt(Stop(reason="has-change", summary=summary, label=Command.BUILD))
    else:
        work = replace(work, tasks_file=f"{CHANGES}/{name}/tasks.md")

    # Before the push: the forge's checks belong to the commit that is there now.
    feedback = _forge_feedback(context, run, remote) if run.start is Start.FIX and remote else Feedback()
    if remote and starts_over:
        notices += () if mirror.contains(base, remote) else (back_up(mirror, key, remote),)
    pushed = not starts_over or head != base
    if pushed and head != remote:
        push(mirror, head, branch, expected=remote)
    elif remote and not pushed:
        work = replace(work, replaces=remote)
    return facts.Prepared(
        epoch=run.epoch,
        work=work,
        head=head,
        pushed=pushed,
        tasks=tasks,
        moved=run.pushed and remote != run.head,
        feedback=feedback,
        notices=notices,
        drafts=drafts,
        keeps_archive=keeps_archive,
    )


def _check_can_begin(run: Run, work: Work, remote: str | None, label: Command) -> None:
    if run.goal is Command.BUILD and not work.config.gates:
        summary = f"No gate applies on {work.base}, so nothing could show that the change works."
        advice = "Add `gates:` to `.hydra.yml`."
        raise Halt(Stop(reason="no-gates", summary=summary, advice=advice, label=label))
    if remote is None and run.pushed:
        summary = f"The branch {work.branch} was deleted."
        raise Halt(Stop(reason="branch-changed", summary=summary, label=Command.REBUILD))


def _spec_notices(mirror: Mirror, commit: str, change: Change, work: Work, label: Command) -> tuple[str, ...]:
    warnings = rehearse_archive(mirror, commit, change, label) if work.config.archive != "off" else []
    return tuple(f"In the spec, {note}" for note in (warnings or change.notes)[:5])


def _change_name(mirror: Mirror, run: Run, base_branch: str, label: Command) -> tuple[str, bool]:
    """The name, and whether the issue gave it."""
    assert run.brief is not None
    if run.work:
        return run.work.change, False
    if name := named_change(run.brief, label):
        return name, name != run.drafted
    if run.drafted:
        return run.drafted, False
    base = _existing(mirror.fetch(f"refs/heads/{base_branch}")[0], base_branch, label)
    name = name_from_title(run.brief.title, run.key.number)
    return f"{name}-{run.key.number}" if is_taken(mirror, base, name) else name, False


def _existing(base: str | None, branch: str, label: Command) -> str:
    if base is None:
        raise Halt(Stop(reason="no-base", summary=f"The base branch {branch} does not exist.", label=label))
    return base


def _for_pull(context: Context, run: Run) -> facts.Prepared:
    key, mirror = run.key, context.mirror(run.key)
    forge = context.forges[key.forge]
    pull = forge.pull(key.repo, key.number)
    context.store.runs.apply(key, facts.PullOpened(PullRef(pull.number, pull.url)))
    ref = f"refs/pull/{key.number}/head" if pull.fork else f"refs/heads/{pull.branch}"
    base, head = mirror.fetch(f"refs/heads/{pull.base}", ref)
    if not base or not head or not (base_commit := mirror.merge_base(base, head)):
        raise Halt(
            Stop(reason="no-base", summary=f"The pull request has no commit in common with {pull.base}.")
        )
    main_lines = (
        ()
        if pull.fork
        else {forge.default_branch(key.repo), context.settings.repository_defaults(key.forge, key.repo)[0]}
    )
    # An outsider's text and an outsider's spec stay out of the prompt.
    known = change_names(mirror, base if pull.fork else head)
    named = [name for name in mentioned_changes(run.brief.text if run.brief else "") if name in known]
    work = replace(
        _work(context, key, pull.base, base, pull.branch, Command.RETRY),
        change=named[0] if len(named) == 1 else "",
        ref=ref,
        base_commit=base_commit,
        fork=pull.fork,
        pushable=not pull.fork and pull.branch not in main_lines,
    )
    return facts.Prepared(epoch=run.epoch, work=work, head=head, pushed=True, moved=head != run.head)


def base_branch_of(context: Context, key: RunKey) -> str:
    chosen = "" if key.forge == LOCAL else context.settings.repository_defaults(key.forge, key.repo)[0]
    return chosen or context.forges.source(key.forge).default_branch(key.repo)


def config_of(
    context: Context, key: RunKey, branch: str, commit: str, label: Command = Command.RETRY
) -> RepoConfig:
    try:
        return config_at(
            context.mirror(key), commit, context.settings.repository_defaults(key.forge, key.repo)[1]
        )
    except ConfigError as problem:
        summary = f"Hydra cannot use `.hydra.yml` on {branch}."
        raise Halt(Stop(reason="bad-config", summary=summary, evidence=str(problem), label=label)) from None


def _work(context: Context, key: RunKey, base_branch: str, base: str, branch: str, label: Command) -> Work:
    defaults = context.settings.repository_defaults(key.forge, key.repo)[1]
    config = config_of(context, key, base_branch, base, label)
    ceiling = defaults.get("budget_usd") or context.settings.budget_usd
    return Work(
        change="",
        branch=branch,
        ref=f"refs/heads/{branch}",
        base=base_branch,
        base_commit=base,
        rules_commit=base,
        config=config,
        budget_usd=min(ceiling, config.budget_usd or ceiling),
    )


def _forge_feedback(context: Context, run: Run, head: str) -> Feedback:
    if not run.pull:
        return Feedback()
    checks = context.forges[run.key.forge].checks(run.key.repo, head, base=run.placed.base)
    red = [check for check in checks if check.red and not is_our_status(check.name)]
    return Feedback(
        failed_checks=tuple(f"{check.name}: {check.summary}"[:4000] for check in red[:20]),
        threads=Writers(context, run.key).threads(run.pull.number),
    )
