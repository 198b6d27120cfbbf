"""Which persona plays a stage, on which model and engine, within which limits, and under whose eyes."""

from collections.abc import Iterable
from dataclasses import dataclass

from agents.options import AgentOptions, EngineName
from agents.persona import load_persona
from containers.protocol import Stage
from gates.config_file import ConfigError
from gates.openspec.model import ChangeError
from orchestrator.gateway.heads import files
from orchestrator.gateway.settings import Format, split_model
from orchestrator.git.tree import CommitTree
from orchestrator.pipeline.run import Run, Stop
from orchestrator.settings import Settings, split_list
from orchestrator.worker.context import Context, Halt

# Each stage's persona, and the words that name it in the HYDRA_*_MODEL settings: the first that is set wins.
PERSONAS = {
    Stage.SPEC: ("spec-writer", "spec", "builder"),
    Stage.BUILD: ("builder", "builder"),
    Stage.BROWSER: ("tester", "tester", "reviewer"),
    Stage.CODE_REVIEW: ("code-reviewer", "reviewer"),
    Stage.SECURITY_REVIEW: ("security-reviewer", "security", "reviewer"),
    Stage.APPLIER: ("applier", "applier"),
    Stage.CODE_AUDIT: ("code-auditor", "reviewer"),
    Stage.SECURITY_AUDIT: ("security-auditor", "security", "reviewer"),
}
ENGINES: dict[Format, EngineName] = {"anthropic": "claude-code", "openai": "pydantic-ai"}
GATES_SECONDS = 3600


@dataclass(frozen=True, kw_only=True)
class Models:
    """Each as `provider:model`, or just `model` at the default provider. Empty for none."""

    model: str = ""
    fallback: str = ""
    explore: str = ""


@dataclass(frozen=True, kw_only=True)
class Casting:
    seconds: float
    model: str = ""
    """As the agent knows it, without its provider. Empty for a stage that needs none."""
    models: Models = Models()
    turns: int = 0
    options: AgentOptions = AgentOptions()  # noqa: RUF009
    heads: tuple[files.Head, ...] = ()


def cast(context: Context, run: Run, stage: Stage) -> Casting:
    settings = context.settings
    if stage not in PERSONAS:
        return Casting(seconds=settings.stage_seconds or GATES_SECONDS)
    persona, models = load_persona(PERSONAS[stage][0]), models_for(settings, stage)
    heads = _heads(context, run) if stage is Stage.BUILD else ()
    providers = settings.operator_file.providers
    return Casting(
        seconds=settings.stage_seconds or persona.minutes * 60,
        model=split_model(models.model, providers)[1],
        models=models,
        turns=settings.stage_turns or persona.turns,
        options=AgentOptions(
            engine=_engine(settings, models),
            explore_model=split_model(models.explore, providers)[1],
            strict_delegation=settings.strict_delegation,
            heads=bool(heads),
        ),
        heads=heads,
    )


def engine_for(settings: Settings, stage: Stage) -> EngineName | None:
    return _engine(settings, models_for(settings, stage)) if stage in PERSONAS else None


def models_for(settings: Settings, stage: Stage) -> Models:
    name, *roles = PERSONAS[stage]
    persona = load_persona(name)
    model = next(filter(None, (getattr(settings, f"{role}_model") for role in roles)), persona.model)

    def first_alike(candidates: Iterable[str]) -> str:
        """One engine speaks one wire format."""
        named = filter(None, map(str.strip, candidates))
        return next((each for each in named if _format(settings, each) == _format(settings, model)), "")

    # Work that the operator gave to another provider, such as a local one, does not leave it unasked.
    at_anthropic = settings.model_format == "anthropic" and not _provider(settings, model)
    fallback = getattr(settings, f"{roles[-1]}_fallback_model") or (at_anthropic and persona.fallback_model)
    return Models(
        model=model,
        fallback=first_alike((fallback or "").split(",")),
        explore=first_alike(settings.explore_model.split(",")),
    )


def _engine(settings: Settings, models: Models) -> EngineName:
    return ENGINES[_format(settings, models.model)]


def _provider(settings: Settings, model: str) -> str:
    return split_model(model, settings.operator_file.providers)[0]


def _format(settings: Settings, model: str) -> Format:
    provider = _provider(settings, model)
    return settings.operator_file.providers[provider].format if provider else settings.model_format


def _heads(context: Context, run: Run) -> tuple[files.Head, ...]:
    settings = context.settings
    if not settings.heads:
        return ()
    base = CommitTree(context.mirror(run.key), run.placed.rules_commit)

    def from_base(name: str) -> tuple[str, bytes] | None:
        for path in base.paths(files.REPOSITORY_FOLDER):
            if files.is_file_of(name, path.removeprefix(f"{files.REPOSITORY_FOLDER}/")):
                return path, base.read(path) or b""
        return None

    operators = [files.folder_source(settings.heads_dir)] if settings.heads_dir else []
    sources = [*operators, from_base, files.folder_source(files.SHIPPED)]
    try:
        return tuple(files.find_heads(split_list(settings.heads), sources))
    except (ConfigError, ChangeError) as problem:
        summary = "Hydra cannot use a head that HYDRA_HEADS names."
        raise Halt(Stop(reason="bad-head", summary=summary, evidence=str(problem))) from None
