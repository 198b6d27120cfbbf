"""What the agents' stages share: brief a persona, run it, and turn any ending but a report into an error."""

import json
from collections.abc import Callable, Mapping
from functools import partial

import msgspec

from agents.engines.base import (
    READING_TOOLS,
    WRITING_TOOLS,
    Arguments,
    Assignment,
    Ending,
    McpServer,
    Tool,
    Unfinished,
    schema_of,
)
from agents.engines.driver import drive
from agents.hooks.shared import Tally
from agents.persona import Persona, load_persona
from agents.prompt import clip, compile_shared, render, render_part, render_skills
from containers.context import StageContext
from containers.protocol import Cause, Job, Result, Savings, Stage, error
from containers.stages import material
from containers.stages.orientation import orientation
from containers.workspace import GitError
from gates.protected import PROTECTED, SPEC, Paths

EVIDENCE_CHARACTERS = 4000
ERRORS = {
    Ending.OUT_OF_TURNS: (Cause.TURNS, "The {persona} used all {turns} of its turns."),
    Ending.MODEL_FAILED: (Cause.MODEL, "The {persona}'s request to the model failed."),
    Ending.NO_REPORT: (Cause.NO_VERDICT, "The {persona} ended without a verdict or report."),
    Ending.SILENT: (Cause.SILENT, "The {persona} was silent for {silence:g} seconds."),
    Ending.CRASHED: (Cause.CRASHED, "The {persona} crashed."),
}

compile_shared()  # at import, which a spare sandbox does while it waits


def run_agent[Report: msgspec.Struct](
    context: StageContext,
    name: str,
    report_type: type[Report],
    conclude: Callable[[StageContext, Report], Result],
    *,
    diff_from: str = "",
    values: Mapping[str, object] | None = None,
    tools: tuple[Tool, ...] | None = None,
    mcp_servers: tuple[McpServer, ...] = (),
    objection: Callable[[StageContext, Report], str] = lambda context, report: "",
) -> Result:
    """`values` go to both templates. `tools` replace the persona's, and `mcp_servers` add to its own.

    What `objection` says of a report sends the agent back to work, twice at most.
    """
    persona = load_persona(name)
    persona = msgspec.structs.replace(
        persona,
        tools=persona.tools if tools is None else tools,
        mcp_servers=persona.mcp_servers + mcp_servers,
    )

    def decoded(report: object) -> Report:
        return msgspec.json.decode(_well_formed(json.dumps(report, ensure_ascii=False)), type=report_type)

    def report_objection(report: Arguments) -> str:
        return objection(context, decoded(report))

    tally = Tally()
    try:
        assignment = _assignment(context, persona, report_type, diff_from, values or {}, report_objection)
        result = conclude(context, decoded(drive(assignment, tally)))
    except Unfinished as unfinished:
        cause, summary = ERRORS[unfinished.ending]
        summary = summary.format(persona=name, turns=assignment.turns, silence=assignment.silence_seconds)
        result = error(cause, summary, clip(_well_formed(unfinished.evidence), EVIDENCE_CHARACTERS))
    except msgspec.ValidationError as fault:
        result = error(Cause.NO_VERDICT, f"The {name}'s report is unreadable.", str(fault))
    except GitError as fault:
        result = error(Cause.CRASHED, f"The {name}'s checkout cannot be read.", str(fault))
    return msgspec.structs.replace(result, savings=Savings(before=tally.before, after=tally.after))


def _assignment(
    context: StageContext,
    persona: Persona,
    report_type: type,
    diff_from: str,
    values: Mapping[str, object],
    report_objection: Callable[[Arguments], str],
) -> Assignment:
    job, change = context.job, context.job.change
    turns = job.turns or persona.turns
    tasks = material.documents(context, job.commit, f"{change.folder}/{change.tasks_file}") if change else []
    tools = persona.tools
    if tools is None:
        tools = READING_TOOLS if persona.read_only else WRITING_TOOLS
    diff = material.diff(context, diff_from) if diff_from else None
    task = render(persona, "task", **{"job": job, "turns": turns, "tasks": tasks, "diff": diff, **values})
    if "Bash" in tools:
        task += render_part("checkout", checkout=orientation(context))
    return Assignment(
        name=persona.name,
        # Nothing of one job goes into the system prompt, so a repository's jobs share its cache entry.
        system=render(persona, "system", **{"rules": material.rules(context), "config": job.config, **values})
        + render_part("tools", tools=tools, read_only=persona.read_only)
        + render_skills(persona, can_read="Read" in tools),
        task=task,
        report_schema=schema_of(report_type),
        read_only=persona.read_only,
        tools=tools,
        mcp_servers=persona.mcp_servers,
        options=job.agent,
        workspace=context.workspace,
        environment=context.environment,
        model=job.model or persona.model,
        model_url=context.model_url,
        model_token=context.model_token,
        turns=turns,
        silence_seconds=job.silence_seconds,
        log=context.log,
        gate_commands=tuple(gate.run for gate in job.config.gates.values()),
        path_objection=partial(_path_objection, job),
        report_objection=report_objection,
    )


def _path_objection(job: Job, path: str) -> str:
    """Says at once what admission would say of the commit, when the stage is over."""
    if path in PROTECTED and path not in Paths(job.config.allow_paths):
        return f"{path} is a protected path."
    tasks_file = f"{job.change.folder}/{job.change.tasks_file}" if job.change else ""
    if path in SPEC and job.stage is not Stage.SPEC and (job.stage, path) != (Stage.BUILD, tasks_file):
        return f"{path} is part of the spec."
    return ""


def _well_formed(text: str) -> str:
    """JSON from a model can hold half a surrogate pair, which no result could carry."""
    return text.encode(errors="replace").decode()
