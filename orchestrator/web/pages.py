"""The dashboard's pages, and the buttons on them."""

import re
import time
from collections.abc import Callable, Iterator
from typing import IO
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response, StreamingResponse
from starlette.routing import Route

from containers.protocol import Stage
from orchestrator.errors import HydraError
from orchestrator.forge.registry import Forges
from orchestrator.pipeline.run import Attempt, Command, Phase, Run, RunKey
from orchestrator.publish.markdown import printable
from orchestrator.settings import Settings
from orchestrator.store import ledger, logs
from orchestrator.store.blobs import artifact_name
from orchestrator.store.orders import Orders
from orchestrator.store.store import Store
from orchestrator.text import shorten
from orchestrator.web.charts import charts
from orchestrator.web.findings import Excerpts, findings_of
from orchestrator.web.operations import NoSuchRun, Operations, attempt_at
from orchestrator.web.rendering import Renderer, seconds_of
from orchestrator.web.settings import run_path

PAGE_SIZE = 25
INBOX_SIZE = 5
CARDS = 8
MAX_FINDINGS = 100
PERIODS = (7, 30, 90)
COLUMNS: dict[str, tuple[Stage | Phase, ...]] = {
    "Waiting": (Phase.PREPARING, Phase.WAITING, Phase.BLOCKED),
    "Build": (Stage.BASELINE, Stage.SPEC, Stage.BUILD),
    "Quality": (Stage.QUALITY,),
    "Browser": (Stage.BROWSER,),
    "Review": (
        Stage.CODE_REVIEW,
        Stage.SECURITY_REVIEW,
        Stage.APPLIER,
        Stage.CODE_AUDIT,
        Stage.SECURITY_AUDIT,
    ),
    "Merge": (Phase.QUEUED_TO_MERGE, Phase.MERGING, Phase.ARCHIVING),
}
ORDERS = {"retry": Command.RETRY, "rebuild": Command.REBUILD}
STEP = re.compile(r"[\w-]+ \(\S+\) (?:([A-Za-z][\w ]{0,39}): )?(.*)", re.S)
"""A line of an agent's journal: its name, its model, and a tool call or a remark."""


class Pages:
    def __init__(
        self, settings: Settings, store: Store, forges: Forges, operations: Operations, renderer: Renderer
    ) -> None:
        self._settings = settings
        self._store = store
        self._operations = operations
        self._renderer = renderer
        self._excerpts = Excerpts(settings, forges)

    def routes(self) -> list[Route]:
        run = "/runs/{forge}/{owner}/{name}/{number}"
        pages = {
            "/": self._board,
            "/runs": self._runs,
            "/charts": self._charts,
            run: self._run,
            f"{run}/stages/{{stage}}/log": self._log,
            f"{run}/stages/{{stage}}/artifacts/{{artifact}}": self._artifact,
            "/{other:path}": self._missing,
        }
        routes = [Route(path, self._explained(page)) for path, page in pages.items()]
        return [Route(f"{run}/{{action}}", self._explained(self._act), methods=["POST"]), *routes]

    def _explained(self, page: Callable[[Request], Response]) -> Callable[[Request], Response]:
        def answer(request: Request) -> Response:
            try:
                return page(request)
            except HydraError as problem:
                status = 404 if isinstance(problem, NoSuchRun) else 409
                return self._renderer.problem(request, status, str(problem))

        return answer

    def _missing(self, request: Request) -> Response:
        raise NoSuchRun("There is no such page.")

    def _board(self, request: Request) -> Response:
        runs = self._store.runs
        counts = runs.counts()
        active = [
            run
            for phase, count in counts.items()
            if phase.active and count
            for run in runs.recent(count if phase is Phase.RUNNING else CARDS, phase=phase)
        ]
        columns = []
        for title, places in COLUMNS.items():
            cards = [run for run in active if (run.running.stage if run.running else run.phase) in places]
            total = sum(counts[place] for place in places if isinstance(place, Phase)) or len(cards)
            columns.append((title, sorted(cards, key=lambda run: run.since)[:CARDS], total))
        return self._renderer.page(
            request,
            "board",
            counts=counts,
            inbox=runs.inbox(INBOX_SIZE),
            inbox_size=runs.inbox_size(),
            columns=columns,
            finished=runs.recent(6, phase=Phase.DONE),
            slots=self._settings.slots,
            spent=sum(ledger.spent_today(self._store.redis, time.time()).values()),
        )

    def _runs(self, request: Request) -> Response:
        query, runs = request.query_params, self._store.runs
        repository = query.get("repository", "")
        phase = next((phase for phase in Phase if phase == query.get("phase") and not repository), None)
        number = max(1, _number(query.get("page", "")))
        found = runs.recent(PAGE_SIZE + 1, (number - 1) * PAGE_SIZE, phase=phase, repository=repository)
        return self._renderer.page(
            request,
            "runs",
            runs=found[:PAGE_SIZE],
            more=len(found) > PAGE_SIZE,
            number=number,
            phase=phase,
            counts=runs.counts(),
            repository=repository,
            repositories=runs.repositories(),
        )

    def _charts(self, request: Request) -> Response:
        days = _number(request.query_params.get("days", ""))
        days = days if days in PERIODS else 30
        repository = request.query_params.get("repository", "")
        return self._renderer.page(
            request,
            "charts",
            charts=charts(self._store.redis, days, repository),
            days=days,
            periods=PERIODS,
            repository=repository,
            repositories=self._store.runs.repositories(),
        )

    def _run(self, request: Request) -> Response:
        run, store = self._find(request), self._store
        chosen = _number(request.query_params.get("stage", ""))
        number = chosen or len(run.attempts)
        attempt = attempt_at(run, number) if number else None
        # Each stage's newest verdict, unless the operator looks at an older one.
        judged: dict[Stage, Attempt] = {
            item.stage: item
            for item in (*run.attempts[run.discarded :], *([attempt] if attempt else []))
            if item.result and not item.void and not item.result.cause and item.stage is not Stage.BASELINE
        }
        if attempt and attempt.result and (attempt.result.scenarios or attempt.result.gates):
            judged[attempt.stage] = attempt
        findings = findings_of(judged.values())
        lines, cut = logs.read_tail(store, attempt.name) if attempt else ([], False)
        browser, orders = judged.get(Stage.BROWSER), Orders(store, run.key)
        live = store.attempts.spend(run.running.name) if run.running else None
        return self._renderer.page(
            request,
            "run",
            run=run,
            attempt=attempt,
            number=number,
            chosen=chosen,
            live=live,
            cost=run.cost_usd + (live.cost_usd if live else 0),
            seconds=sum(map(seconds_of, run.attempts)),
            log=[_log_row(line) for line in lines],
            cut=cut,
            findings=findings[:MAX_FINDINGS],
            finding_count=len(findings),
            excerpts=self._excerpts.of(run.key, findings),
            browser=browser,
            browser_number=run.attempts.index(browser) + 1 if browser else 0,
            spent=ledger.run_stats(store.redis, run.key),
            task_commits={
                task.id: [item for item in run.commits if task.id in item.tasks] for task in run.tasks
            },
            pending=orders.pending(),
            refusal=orders.refusal(),
        )

    def _log(self, request: Request) -> Response:
        name = self._attempt(request).name
        pieces = (printable("\n".join(lines)) + "\n" for lines in logs.read_all(self._store, name))
        return StreamingResponse(pieces, media_type="text/plain", headers=_download(f"{name}.log"))

    def _artifact(self, request: Request) -> Response:
        name = request.path_params["artifact"]
        try:
            file = self._store.blobs.open(artifact_name(self._attempt(request).name, name))
        except FileNotFoundError, IsADirectoryError:
            raise NoSuchRun("This file is not kept, or no longer.") from None
        # The repository's code made it. A browser gets to read it as a PNG, or not at all.
        headers = {"Content-Security-Policy": "sandbox", "Cache-Control": "private, max-age=3600"}
        if name.endswith(".png"):
            return StreamingResponse(_chunks(file), media_type="image/png", headers=headers)
        headers |= _download(name)
        return StreamingResponse(_chunks(file), media_type="application/octet-stream", headers=headers)

    def _act(self, request: Request) -> Response:
        run, action = self._find(request), request.path_params["action"]
        if action == "cancel":
            self._operations.cancel(str(run.key))
        elif action in ORDERS:
            self._operations.order(run, ORDERS[action], _number(request.state.form.get("seen", "")) or None)
        else:
            raise NoSuchRun("There is no such action.")
        return RedirectResponse(run_path(run.key), 303)

    def _find(self, request: Request) -> Run:
        path, runs = request.path_params, self._store.runs
        key = RunKey(path["forge"], f"{path['owner']}/{path['name']}".lower(), _number(path["number"]))
        if run := runs.get(runs.owner(key)):
            return run
        raise NoSuchRun(f"There is no run {key}. Hydra forgets a run after HYDRA_KEEP_RUN_DAYS.")

    def _attempt(self, request: Request) -> Attempt:
        return attempt_at(self._find(request), _number(request.path_params["stage"]))


def _number(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 12 else 0


def _log_row(line: str) -> tuple[str, str]:
    """The tool, if an agent called one, and the text."""
    line = shorten(line, 2000)
    step = STEP.fullmatch(line)
    return (step[1] or "Note", step[2]) if step else ("", line)


def _download(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while chunk := file.read(1 << 18):
            yield chunk
