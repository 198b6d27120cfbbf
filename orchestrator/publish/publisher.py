"""Makes the forge match a run as it is now. Each write is made once, even if its answer is lost."""

import hashlib
import time
from collections.abc import Callable
from functools import cache, partial

from containers.protocol import AUDITS, REVIEWS, Stage
from gates.results import Status
from orchestrator.forge.base import Check, ForgeError, NotFound, Unavailable
from orchestrator.git.diffs import hunks
from orchestrator.labels import label_for
from orchestrator.pipeline import facts
from orchestrator.pipeline.facts import Action, Effect
from orchestrator.pipeline.run import LOCAL, Attempt, Phase, PullRef, Run, RunKey, Stop
from orchestrator.pipeline.schedule import paused_until
from orchestrator.publish import report
from orchestrator.publish.audits import keep_checklist
from orchestrator.publish.markdown import code, fit, marker, paragraphs
from orchestrator.publish.reviews import compose, review_marker
from orchestrator.publish.statuses import is_our_status, wanted_labels, wanted_statuses
from orchestrator.worker.context import Context, Later
from orchestrator.worker.slots import with_budget_notice
from orchestrator.worker.spares import HEAD_START_SECONDS

DOUBT_SECONDS = 600
WATCH_CHECKS_SECONDS = 6 * 3600
# A state that lasts only a moment is not worth its requests.
FLEETING = (Phase.PREPARING, Phase.WAITING, Phase.QUEUED_TO_MERGE, Phase.ARCHIVING)
FLEETING_SECONDS = 0.9
DELAYS = dict.fromkeys(FLEETING, FLEETING_SECONDS) | {Phase.RUNNING: HEAD_START_SECONDS}


def publish(context: Context, subject: str) -> None:
    if _publish(context, subject):
        context.store.outbox.add_later(Effect(Action.RECHECK, subject), seconds=2)


def recheck(context: Context, subject: str) -> None:
    if age := _publish(context, subject):
        raise Later(min(2 + age / 2, 300))


def _publish(context: Context, subject: str) -> float:
    key = RunKey.parse(subject)
    with context.store.leases.hold(f"publication {key}", wait=True):
        run = context.store.runs.get(key)
        if run is None or key.forge == LOCAL:
            return 0
        if (delay := DELAYS.get(run.phase)) and time.time() - run.since < delay:
            raise Later(delay)
        return Publisher(context, run).publish()


class Publisher:
    def __init__(self, context: Context, run: Run) -> None:
        self._context = context
        self._run = run
        self._repo = run.key.repo
        self._forge = context.forges[run.key.forge]
        self._notes = context.store.notes
        self._shown = self._notes.publication(run.key)
        self._checks: list[Check] = []

    def publish(self) -> float:
        """Returns for how long something has been unsettled on the forge, or 0 if nothing is."""
        try:
            for step in (
                self._pull,
                self._reviews,
                self._answers,
                self._audits,
                self._statuses,
                self._read_checks,
                self._close,
            ):
                self._or_stop(step)
            try:
                self._comment()
            except Unavailable:
                raise
            except ForgeError:
                self._labels()  # A locked issue takes no comment, but its labels can still be true.
                raise
            self._labels()
        finally:
            self._save()
        now, run = time.time(), self._run
        if now < self._shown.comment_doubted_until:
            return now - (self._shown.comment_doubted_until - DOUBT_SECONDS)
        pending = any(check.state == "pending" for check in self._checks)
        return now - run.since if pending and now - run.since < WATCH_CHECKS_SECONDS else 0

    def _or_stop(self, step: Callable[[], None]) -> None:
        try:
            step()
        except Unavailable:
            raise
        except ForgeError as refusal:
            stop = Stop(
                reason="forge-error", summary="The forge refused a request of Hydra's.", evidence=str(refusal)
            )
            self._apply(facts.Stopped(self._run.epoch, stop))

    def _apply(self, fact: facts.Fact) -> None:
        self._run = self._context.store.runs.apply(self._run.key, fact) or self._run

    def _save(self) -> None:
        self._notes.save(self._run.key, self._shown)

    def _write(self, name: str, text: str, write: Callable[[], object]) -> None:
        digest = hashlib.sha256(text.encode()).hexdigest()[:16]
        if self._shown.written.get(name) != digest:
            # Until the answer comes, the forge may hold either text.
            self._shown.written[name] = ""
            self._save()
            write()
            self._shown.written[name] = digest

    def _begin(self, name: str) -> bool:
        """Notes that something is about to be created. True if that was tried before."""
        tried = name in self._shown.begun
        self._shown.begun.add(name)
        self._save()
        return tried

    def _pull(self) -> None:
        run, forge = self._run, self._forge
        if not (run.builds and run.work and run.pushed) or run.merged:
            return
        branch, body = (
            run.work.branch,
            fit(report.pull_body(run, self._context.settings.run_page(run.key)), forge.text_limit),
        )
        if run.pull and self._shown.pull_branch not in ("", branch):
            forge.close(self._repo, run.pull.number)
            self._apply(facts.PullReplaced(run.pull.number))
        pull = self._run.pull
        if pull is None:
            if run.phase is Phase.CANCELLED or (not run.phase.active and self._shown.pull_cycle == run.cycle):
                return  # Someone closed it, and nobody has asked for more work since.
            if existing := forge.open_pulls(self._repo, branch):
                opened = existing[0]
            else:
                title = report.pull_title(run)
                opened = forge.create_draft(
                    self._repo, branch=branch, base=run.work.base, title=title, body=body
                )
                self._write(f"pull {opened.number}", body, lambda: None)
            pull = PullRef(opened.number, opened.url)
            self._shown.pull_branch = branch
            self._save()
            self._apply(facts.PullOpened(pull))
        self._shown.pull_cycle = run.cycle
        self._write(f"pull {pull.number}", body, lambda: forge.edit_pull_body(self._repo, pull.number, body))

    def _finished(self, *stages: Stage) -> list[Attempt]:
        """The attempts that gave a verdict which is not on the forge yet."""
        return [
            attempt
            for attempt in self._run.attempts
            if attempt.stage in stages
            and attempt.result
            and attempt.result.status is not Status.ERROR
            and not attempt.void
            and attempt.name not in self._shown.written
        ]

    def _reviews(self) -> None:
        if pull := self._run.pull:
            for attempt in self._finished(*REVIEWS):
                self._review(pull.number, attempt)
                self._shown.written[attempt.name] = "published"

    def _review(self, number: int, attempt: Attempt) -> None:
        run, forge = self._run, self._forge
        said = []
        first_of_its_kind = (
            run.builds and next(item for item in run.attempts if item.stage is attempt.stage) is attempt
        )
        if self._begin(attempt.name) or not first_of_its_kind:
            said = [item.body for item in forge.reviews(self._repo, number) if item.author == forge.me()]
            if any(body.startswith(review_marker(attempt)) for body in said):
                return
        if said:
            threads = forge.threads(self._repo, number)
            said += [item.body for thread in threads for item in thread.comments if item.author == forge.me()]
        mirror = self._context.mirror(run.key)
        if run.work and not mirror.has(attempt.commit):
            mirror.fetch(run.work.ref, run.work.base_ref)

        @cache
        def diff_lines(path: str) -> list[range]:
            if not run.work or not mirror.has(attempt.commit) or path not in changed():
                return []
            return [
                hunk.new
                for hunk in hunks(mirror, f"{run.work.base_commit}...{attempt.commit}", path, context=3)
            ]

        @cache
        def changed() -> set[str]:
            return {change.path for change in mirror.changes(run.placed.base_commit, attempt.commit)}

        def create(lines: Callable[[str], list[range]]) -> None:
            review = compose(attempt, lines, said)
            body = fit(review.body, forge.text_limit)
            forge.create_review(
                self._repo, number, commit=attempt.commit, body=body, comments=review.comments
            )

        try:
            create(diff_lines)
        except Unavailable:
            raise
        except ForgeError:
            create(lambda path: [])  # The forge's diff can differ from git's, as it does for renames.

    def _answers(self) -> None:
        run, forge = self._run, self._forge
        for attempt in self._finished(Stage.BUILD):
            assert attempt.result is not None
            if run.pull and attempt.result.answers:
                threads = {thread.id: thread for thread in forge.threads(self._repo, run.pull.number)}
                for answer in attempt.result.answers:
                    tag, thread = marker(f"answer {attempt.name}"), threads.pop(answer.thread, None)
                    if thread and not any(item.body.startswith(tag) for item in thread.comments):
                        text = f"{tag}\n{paragraphs(answer.text)}\n\nThe branch is at {attempt.head[:10]}."
                        forge.reply(self._repo, run.pull.number, thread, text)
            self._shown.written[attempt.name] = "published"

    def _audits(self) -> None:
        key = self._run.key
        for attempt in self._finished(*AUDITS):
            with self._context.store.leases.hold(f"checklists {key.at(0)}", wait=True):
                self._shown.checklists[attempt.stage] = keep_checklist(self._forge, key, attempt)
            self._shown.written[attempt.name] = "published"

    def _statuses(self) -> None:
        head = self._run.head
        for name, (state, summary) in wanted_statuses(self._run).items():
            write = partial(self._forge.set_status, self._repo, head, name=name, state=state, summary=summary)
            self._write(f"status {name}", f"{head} {state} {summary}", write)

    def _read_checks(self) -> None:
        run = self._run
        if run.phase is Phase.DONE and run.work and run.pull and not run.merged:
            checks = self._forge.checks(self._repo, run.head, base=run.work.base)
            self._checks = [check for check in checks if not is_our_status(check.name)]

    def _close(self) -> None:
        """GitHub closes the issue itself only for a merge into the default branch."""
        run = self._run
        if run.merged and run.builds and run.phase is Phase.DONE:
            self._write("closed", "yes", lambda: self._forge.close(self._repo, run.key.number))

    def _comment(self) -> None:
        run, forge, shown = self._run, self._forge, self._shown
        paused = paused_until(self._context.store.runs.active()) if run.phase is Phase.WAITING else 0
        label = label_for(run.stop.label, self._context.settings) if run.stop else ""
        next_step = f"Add {code(label)} to go on."
        text = report.status_comment(
            with_budget_notice(self._context, run),
            next_step=next_step,
            checks=self._checks,
            page=self._context.settings.run_page(run.key),
            paused_until=paused if paused > time.time() else 0,
            checklists=list(shown.checklists.values()),
        )
        text = fit(text, forge.text_limit)
        if shown.comment is None or time.time() < shown.comment_doubted_until:
            self._keep_one_comment()
        if (comment := shown.comment) is not None:
            try:
                self._write(f"comment {comment}", text, lambda: forge.edit_comment(self._repo, comment, text))
                return
            except NotFound:
                shown.comment = None
        doubted, shown.comment_doubted_until = shown.comment_doubted_until, time.time() + DOUBT_SECONDS
        self._save()
        shown.comment = forge.create_comment(self._repo, run.key.number, text)
        shown.comment_doubted_until = doubted
        self._write(f"comment {shown.comment}", text, lambda: None)

    def _keep_one_comment(self) -> None:
        forge, shown = self._forge, self._shown
        comments = forge.comments(self._repo, self._run.key.number)
        ours = [
            item.id
            for item in comments
            if item.body.startswith(report.STATUS_MARKER) and item.author == forge.me()
        ]
        if ours and shown.comment not in ours:
            shown.comment = ours[0]
        for twin in ours:
            if twin != shown.comment:
                forge.delete_comment(self._repo, twin)

    def _labels(self) -> None:
        wanted_on = wanted_labels(self._run)
        for number in sorted(
            {*self._shown.labels, *wanted_on}, key=lambda number: number == self._run.key.number
        ):
            key, wanted = self._run.key.at(number), wanted_on.get(number, set())
            shown = self._shown.labels.setdefault(number, set())
            suspected = self._notes.suspected_labels(key)
            for label in sorted((shown | suspected) - wanted):
                self._notes.suspect_labels(key, [label])
                shown.discard(label)
                self._save()
                self._forge.remove_label(self._repo, number, label)
                self._notes.clear_label(key, label)
            if missing := wanted - shown:
                self._notes.suspect_labels(key, missing)
                self._forge.add_labels(self._repo, number, missing)
                shown |= missing
