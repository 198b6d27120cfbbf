"""What the gateway and the workers share about one sandbox: its job, tokens, meter, log and result."""

import hmac
import secrets
import time
from collections.abc import Mapping, Sequence
from typing import Literal

import msgspec
from redis import Redis

from containers.certificates import new_authority
from containers.protocol import Cause, Claim, Job, Result
from orchestrator.gateway.models.ledger import Grant, Usage
from orchestrator.pipeline.facts import Action, Effect
from orchestrator.pipeline.run import Spend
from orchestrator.store.ledger import CHARACTERS_PER_TOKEN, Account, book
from orchestrator.store.outbox import Outbox
from orchestrator.store.records import Codec
from orchestrator.store.runs import OWNERS

Role = Literal["ticket", "runner", "agent"]
ROLES: tuple[Role, ...] = ("ticket", "runner", "agent")
JOB = Codec(Job)
RESULT = Codec(Result)
EXHAUSTED = "hydra:exhausted"
MAX_LOG_BYTES = 8 << 20
TAIL_LINES = 400
LOG_IS_FULL = (
    f"The log is over {MAX_LOG_BYTES >> 20} MiB. Of the rest, the last {TAIL_LINES} lines follow at the end."
)
LINGER_SECONDS = 3600


class AttemptState(msgspec.Struct, frozen=True):
    """The small fields of an attempt's hash."""

    run: str = ""
    stage: str = ""
    model: str = ""
    fallback_model: str = ""
    explore_model: str = ""
    watched: bool = False
    budget_usd: float = 0
    max_turns: int = 0
    deadline: float = 0
    launched: bool = False
    nonce: str = ""
    heard: float = 0
    head: str = ""
    """Of the newest bundle."""
    pushed_at: float = 0
    over: bool = False
    cost_usd: float = 0
    turns: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    unpriced_tokens: int = 0
    refusal: Cause | None = None
    refusal_detail: str = ""
    resume_at: float = 0


def record_name(name: str, part: str = "state") -> str:
    return f"hydra:attempt:{name}:{part}"


def bundle_name(attempt: str, head: str) -> str:
    return f"attempts/{attempt}/{head}.bundle"


def log_name(attempt: str) -> str:
    return f"attempts/{attempt}/log.txt"


def _is_token(given: str, expected: object) -> bool:
    return bool(expected) and hmac.compare_digest(str(expected).encode(), given.encode())


class Attempts:
    def __init__(self, redis: Redis, outbox: Outbox) -> None:
        self._redis = redis
        self._outbox = outbox

    def cast(self, name: str, *, model: str, explore_model: str, watched: bool) -> None:
        """Before `open`: the models with their providers, which the job does not name."""
        self.note(name, model=model, explore_model=explore_model, watched=int(watched))

    def open(self, name: str, job: Job, *, fallback_model: str, budget_usd: float) -> str:
        """Store the job and return its ticket. Doing so again returns the same ticket."""
        run = str(self._redis.hget(OWNERS, name) or "")
        with self._redis.pipeline() as transaction:
            transaction.set(record_name(name, "job"), JOB.encode(job), nx=True)
            fields = {"model": job.model, "fallback_model": fallback_model, "budget_usd": budget_usd}
            fields |= {"max_turns": job.turns, "deadline": time.time() + job.seconds, "heard": time.time()}
            fields |= {"run": run, "stage": job.stage}
            fields |= {role: f"{name}.{secrets.token_hex(24)}" for role in ROLES}
            for field, value in fields.items():
                transaction.hsetnx(record_name(name), field, str(value))
            transaction.hget(record_name(name), "ticket")
            return str(transaction.execute()[-1])

    def state(self, name: str) -> AttemptState:
        return msgspec.convert(self._redis.hgetall(record_name(name)), AttemptState, strict=False)

    def note(self, name: str, **fields: str | float) -> None:
        self._redis.hset(record_name(name), items=[str(item) for pair in fields.items() for item in pair])

    def holder(self, token: str, role: Role) -> tuple[str, bool] | None:
        """The attempt that this token belongs to, and whether it is over."""
        name = token.partition(".")[0]
        expected, over = self._redis.hmget(record_name(name), [role, "over"])
        return (name, bool(over)) if _is_token(token, expected) else None

    def claim(self, name: str, nonce: str) -> Claim | None:
        """Only the first runner to ask gets the job; it may ask again if the answer was lost."""
        self._redis.hsetnx(record_name(name), "nonce", nonce)
        first, runner, agent = self._redis.hmget(record_name(name), ["nonce", "runner", "agent"])
        job = self._redis.get(record_name(name, "job"))
        if first != nonce or not job:
            return None
        return Claim(
            job=JOB.decode(job), runner_token=str(runner), agent_token=str(agent), authority=new_authority()
        )

    def hear(self, name: str, lines: Sequence[str]) -> None:
        self.note(name, heard=time.time())
        if not lines:
            return
        size = sum(map(len, lines)) + len(lines)
        total = int(self._redis.hincrby(record_name(name), "log_bytes", size))
        if total < MAX_LOG_BYTES:
            self._redis.rpush(record_name(name, "log"), *lines)
            return
        if total - size < MAX_LOG_BYTES:
            self._redis.rpush(record_name(name, "log"), LOG_IS_FULL)
        self._redis.rpush(record_name(name, "tail"), *lines[-TAIL_LINES:])
        self._redis.ltrim(record_name(name, "tail"), -TAIL_LINES, -1)

    def remark(self, name: str, text: str) -> None:
        """A line of the gateway's own, for a sandbox that is still at work."""
        if not self.state(name).over:
            self.hear(name, [" ".join("".join(filter(str.isprintable, text.replace("\n", " "))).split())])

    def log(self, name: str, start: int = 0) -> list[str]:
        return [str(line) for line in self._redis.lrange(record_name(name, "log"), start, -1)]

    def checkpoint(self, name: str, head: str) -> None:
        self.note(name, head=head, heard=time.time())
        self._outbox.add(Effect(Action.CHECKPOINT, name))

    def end(self, name: str, result: Result) -> None:
        """The first result stands."""
        while self._redis.lmove(record_name(name, "tail"), record_name(name, "log"), "LEFT", "RIGHT"):
            pass
        effects = [Effect(Action.CONCLUDE, name)]
        with self._redis.pipeline() as transaction:
            transaction.set(record_name(name, "result"), RESULT.encode(result), nx=True)
            transaction.hset(record_name(name), "over", 1)
            self._outbox.stage(transaction, effects)
            first = transaction.execute()[0]
        self._outbox.send(effects)
        if first and (spared := result.savings.before - result.savings.after) > 0:
            self.book(name, {"tokens_saved": spared // CHARACTERS_PER_TOKEN})

    def result(self, name: str) -> Result | None:
        data = self._redis.get(record_name(name, "result"))
        return RESULT.decode(data) if data else None

    def retire(self, name: str) -> None:
        with self._redis.pipeline() as transaction:
            transaction.delete(*(record_name(name, part) for part in ("job", "heads", "marks", "snapshot")))
            for part in ("state", "result", "log", "tail", "models"):
                transaction.expire(record_name(name, part), LINGER_SECONDS)
            transaction.execute()

    def grant(self, token: str) -> Grant | None:
        name = token.partition(".")[0]
        with self._redis.pipeline(transaction=False) as reads:
            reads.hgetall(record_name(name))
            reads.hgetall(EXHAUSTED)
            fields, exhausted = reads.execute()
        state = msgspec.convert(fields, AttemptState, strict=False)
        if not _is_token(token, fields.get("agent")) or state.over or not state.model:
            return None
        return Grant(
            attempt=name,
            model=state.model,
            fallback_model=state.fallback_model,
            budget_usd=state.budget_usd,
            turns=state.max_turns,
            spent_usd=state.cost_usd,
            used_turns=state.turns,
            explore_model=state.explore_model,
            unpriced_tokens=state.unpriced_tokens,
            watched=state.watched,
            exhausted={slot: float(until) for slot, until in exhausted.items()},
        )

    def record(self, name: str, usage: Usage) -> None:
        tokens_in = usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens
        account = self._account(name, usage.model, usage.head)
        figures = {
            "calls": 1,
            "cost_usd": usage.cost_usd,
            "assumed_usd": usage.cost_usd if usage.assumed else 0,
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "cache_read_tokens": usage.cache_read_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        }
        with self._redis.pipeline() as transaction:
            book(transaction, account, time.time(), figures)
            if usage.assumed or not usage.cost_usd:
                transaction.hincrby(record_name(name), "unpriced_tokens", tokens_in + usage.output_tokens)
            transaction.hincrbyfloat(record_name(name), "cost_usd", usage.cost_usd)
            transaction.hincrby(record_name(name), "turns", int(usage.is_turn))
            transaction.hincrby(record_name(name), "input_tokens", tokens_in)
            transaction.hincrby(record_name(name), "output_tokens", usage.output_tokens)
            transaction.zadd(record_name(name, "models"), {usage.model: time.time()}, nx=True)
            transaction.execute()

    def book(self, name: str, figures: Mapping[str, float], *, head: str = "") -> None:
        account = self._account(name, "", head)
        with self._redis.pipeline() as transaction:
            book(transaction, account, time.time(), figures)
            transaction.execute()

    def _account(self, name: str, model: str, head: str) -> Account:
        run, stage = self._redis.hmget(record_name(name), ["run", "stage"])
        return Account(str(run or ""), str(stage or ""), model, head)

    def refuse(self, name: str, cause: Cause, detail: str, resume_at: float) -> None:
        """The first reason stands."""
        with self._redis.pipeline() as transaction:
            for field, value in {"refusal": cause, "refusal_detail": detail, "resume_at": resume_at}.items():
                transaction.hsetnx(record_name(name), field, str(value))
            transaction.execute()

    def spend(self, name: str) -> Spend:
        state = self.state(name)
        return Spend(
            cost_usd=state.cost_usd,
            turns=state.turns,
            input_tokens=state.input_tokens,
            output_tokens=state.output_tokens,
            models=tuple(str(model) for model in self._redis.zrange(record_name(name, "models"), 0, -1)),
        )

    def exhaust(self, slot: str, until: float) -> None:
        self._redis.hset(EXHAUSTED, slot, until)
