"""Reads an issue or a pull request from the forge, and tells its run what has happened."""

import logging

from msgspec.structs import replace

from orchestrator import labels
from orchestrator.forge.base import Issue, LabelEvent, NotFound, Unavailable
from orchestrator.pipeline import facts, stops
from orchestrator.pipeline.facts import Action, Effect
from orchestrator.pipeline.run import Brief, Command, Phase, PullRef, Request, Run, RunKey, Yolo
from orchestrator.store.orders import Orders
from orchestrator.worker.briefs import Writers, fix_brief
from orchestrator.worker.context import Context
from orchestrator.worker.spares import spare_for_first_stage

log = logging.getLogger(__name__)

OPERATOR = "the operator"
"""No login has a space in it."""


def reconcile(context: Context, subject: str) -> None:
    key = RunKey.parse(subject)
    store, forge = context.store, context.forges[key.forge]
    owner, orders = store.runs.owner(key), Orders(store, key)
    try:
        issue = forge.issue(key.repo, key.number)
    except NotFound:
        store.runs.apply(key, facts.Cancelled("the issue can no longer be read"))
        orders.refuse("The issue can no longer be read.")
        return
    if run := store.runs.get(owner):
        _observe(context, run, issue)
    # A merge closes the issue, and the archive after it can still need a retry.
    closed = not issue.open and not (run and run.merged and run.stop)
    if run and key == owner:
        store.runs.file(run, closed=closed)
    if closed:
        orders.refuse("The issue is closed. Reopen it first.")
        return
    _obey_operator(context, key, issue, orders)

    commands = {
        label: command
        for label, command in labels.command_labels(context.settings).items()
        if label in issue.labels
    }
    if not (run or commands) and (running := issue.labels & labels.RUNNING):
        _report_lost(context, key, issue, running)
    if not commands and not (run and labels.YOLO in issue.labels):
        if run and key.number in run.yolo:
            store.runs.apply(owner, facts.YoloSeen(key.number, None))
        return
    events = {event.label: event for event in forge.label_events(key.repo, key.number)}
    if unexplained := commands.keys() - events.keys():
        raise Unavailable(f"{key} does not show yet who added {', '.join(unexplained)}.")
    writers = Writers(context, key)
    for label, command in commands.items():
        _accept(context, key, issue, command, events[label], writers)
    _see_yolo(context, key, events.get(labels.YOLO) if labels.YOLO in issue.labels else None)
    for label in commands:
        forge.remove_label(key.repo, key.number, label)


def _obey_operator(context: Context, key: RunKey, issue: Issue, orders: Orders) -> None:
    for order in orders.pending():
        # No delivery bears this event out, so an outsider's later edit of the issue is not taken in.
        event = LabelEvent(id=0, label=order.command, actor=OPERATOR, at=0)
        run = context.store.runs.get(key)
        brief = _brief(context, key, run, issue, order.command, event, Writers(context, key))
        request = Request(command=order.command, event=order.event, actor=OPERATOR, brief=brief)
        context.store.runs.apply(key, facts.Requested(request))
        orders.settle(order)


def _report_lost(context: Context, key: RunKey, issue: Issue, running: frozenset[str]) -> None:
    review = Command.SECURITY_REVIEW if "security-review:running" in running else Command.CODE_REVIEW
    context.store.notes.suspect_labels(key, issue.labels & labels.OURS)
    lost = facts.Lost(stops.state_lost(review if issue.is_pull else Command.BUILD))
    context.store.runs.apply(key, lost, new_builds=not issue.is_pull)


def _accept(
    context: Context, key: RunKey, issue: Issue, command: Command, event: LabelEvent, writers: Writers
) -> None:
    if not writers.labelled(event):
        log.warning(
            "%s: %s was added by %s, who has no write access; nothing starts", key, event.label, event.actor
        )
        return
    runs = context.store.runs
    owner = runs.owner(key)
    run = runs.get(owner)
    identity = f"{key.number}:{event.id}"
    if run and identity in run.events:
        return
    if not (run and run.phase.active):
        spare_for_first_stage(context, owner)
    if run and run.pull and not run.merged:
        # The label answers what the pull request is now, and news of that may still be on its way.
        pull = context.forges[key.forge].pull(key.repo, run.pull.number)
        run = run if pull.open else runs.apply(owner, facts.PullClosed(pull.number, pull.merged))
    brief = _brief(context, key, run, issue, command, event, writers)
    request = Request(command=command, event=identity, actor=event.actor, brief=brief)
    runs.apply(owner, facts.Requested(request), new_builds=not issue.is_pull)
    if strays := issue.labels & labels.OURS:
        context.store.notes.suspect_labels(key, strays)
        context.store.outbox.add(Effect(Action.PUBLISH, str(owner)))


def _brief(
    context: Context,
    key: RunKey,
    run: Run | None,
    issue: Issue,
    command: Command,
    event: LabelEvent,
    writers: Writers,
) -> Brief | None:
    forge = context.forges[key.forge]
    if run is None or run.brief is None or not run.builds:
        return fix_brief(context, key, issue, event, writers)
    if command in (Command.CODE_REVIEW, Command.SECURITY_REVIEW):
        return None
    brief = run.brief
    if command is not Command.RETRY or not run.pushed:
        source = issue if key == run.key else forge.issue(key.repo, run.key.number)
        brief = fix_brief(context, run.key, source, event, writers) or brief
    comments = forge.comments(key.repo, run.key.number)
    if run.pull:
        comments += forge.comments(key.repo, run.pull.number) + forge.reviews(key.repo, run.pull.number)
    return replace(brief, notes=writers.notes(comments))


def _see_yolo(context: Context, key: RunKey, event: LabelEvent | None) -> None:
    runs = context.store.runs
    run = runs.get(runs.owner(key))
    known = run.yolo.get(key.number) if run else None
    if run and (known.event if known else None) != (event.id if event else None):
        mark = (
            Yolo(event=event.id, actor=event.actor, may_push=context.may_push(key, event.actor))
            if event
            else None
        )
        runs.apply(run.key, facts.YoloSeen(key.number, mark))


def _observe(context: Context, run: Run, issue: Issue) -> None:
    store, key = context.store, run.key
    forge = context.forges[key.forge]
    shown = store.notes.publication(key).labels.get(issue.number, set())
    if strays := (issue.labels & labels.OURS) - shown:
        store.notes.suspect_labels(key.at(issue.number), strays)
        store.outbox.add(Effect(Action.PUBLISH, str(key)))
    if issue.is_pull and issue.open and run.builds and run.work and not run.pull:
        reopened = forge.pull(key.repo, issue.number)
        if reopened.branch == run.work.branch:
            run = store.runs.apply(key, facts.PullOpened(PullRef(reopened.number, reopened.url))) or run
    if run.merged or (issue.open and not (issue.is_pull and run.phase is Phase.DONE)):
        return
    number = issue.number if issue.is_pull else run.pull.number if run.pull else None
    pull = forge.pull(key.repo, number) if number else None
    if pull and not pull.open:
        store.runs.apply(key, facts.PullClosed(pull.number, pull.merged))
    if not issue.open and issue.number == key.number and not (pull and pull.merged):
        store.runs.apply(
            key, facts.Cancelled(f"the {'pull request' if issue.is_pull else 'issue'} was closed")
        )
    elif pull and pull.open and pull.head != run.head and run.work:
        # The API can lag behind Hydra's own push, so git has the last word.
        head = context.mirror(key).fetch(run.work.ref)[0]
        if head and head != run.head:
            store.runs.apply(key, facts.Pushed(run.head, head))
