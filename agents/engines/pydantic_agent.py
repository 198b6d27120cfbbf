"""The second engine: Pydantic AI, for any server that speaks OpenAI's chat completions."""

import os
from contextlib import AsyncExitStack
from typing import Any

import msgspec
from openai import AsyncOpenAI
from pydantic_ai import Agent, ModelRetry, RunContext, StructuredDict, Tool, ToolOutput, UsageLimits
from pydantic_ai.exceptions import ModelAPIError, UnexpectedModelBehavior, UsageLimitExceeded
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIChatModelSettings
from pydantic_ai.providers.openai import OpenAIProvider

from agents.engines.base import REPORT, REPORT_TRIES, Arguments, Assignment, Ending, OwnTool, Unfinished
from agents.engines.local_tools import local_tools
from agents.engines.reasoning import NEEDS_RESPONSES, must_not_reason, needs_responses_api
from agents.hooks.session import Denied, Hooks
lazy from agents.engines.mcp_tools import mcp_tools

REQUEST_RETRIES = 8
FAILURE = "Error: "
"""Chat completions have no flag for a failed call."""


async def run(assignment: Assignment, hooks: Hooks) -> object:
    os.environ.update(PYDANTIC_AI_NO_VERSION_CHECK="1", PYDANTIC_AI_NO_BANNER="1")
    if needs_responses_api(assignment.model):
        raise Unfinished(Ending.MODEL_FAILED, f"{assignment.model} {NEEDS_RESPONSES}. Choose another model.")
    try:
        async with AsyncExitStack() as stack:
            tools = [*local_tools(assignment, hooks.shared.scratch), *assignment.own_tools]
            for server in assignment.mcp_servers:
                tools += await stack.enter_async_context(mcp_tools(assignment, server))
            client = AsyncOpenAI(
                base_url=f"{assignment.model_url}/v1",
                api_key=assignment.model_token,
                max_retries=REQUEST_RETRIES,
                timeout=None,
            )
            await stack.enter_async_context(client)
            # Returned, not raised: an MCP client would wrap it in an exception group.
            ending = await _converse(_agent(assignment, hooks, client, tools), assignment, hooks)
    except Exception as fault:
        raise Unfinished(Ending.CRASHED, repr(fault)) from fault
    if isinstance(ending, Unfinished):
        raise ending
    return ending


def _agent(
    assignment: Assignment, hooks: Hooks, client: AsyncOpenAI, tools: list[OwnTool]
) -> Agent[None, Any]:
    report = ToolOutput(
        StructuredDict(dict(assignment.report_schema)),
        name=REPORT,
        description="Ends your work with your report.",
        strict=False,
        max_retries=REPORT_TRIES - 1,
    )
    settings: OpenAIChatModelSettings = (
        {"openai_reasoning_effort": "none"} if must_not_reason(assignment.model) else {}
    )
    agent: Agent[None, Any] = Agent(
        OpenAIChatModel(assignment.model, provider=OpenAIProvider(openai_client=client)),
        model_settings=settings,
        instructions=f"{assignment.system}\nThe checkout is {assignment.workspace}.",
        tools=[_hooked(tool, hooks) for tool in tools],
        # With text allowed, the model is not forced to call a tool, which many local servers cannot do.
        output_type=[report, str],
        retries=assignment.turns,
    )

    @agent.output_validator
    async def may_stop(context: RunContext[None], output: Any) -> Any:
        if isinstance(output, str):
            if reminder := hooks.reminder():
                raise ModelRetry(reminder)
            return output
        try:
            return await hooks.before(context.tool_call_id or "", REPORT, output)
        except Denied as denial:
            raise ModelRetry(str(denial)) from None

    return agent


def _hooked(tool: OwnTool, hooks: Hooks) -> Tool[None]:
    async def call(context: RunContext[None], /, **given: Any) -> str:
        call_id = context.tool_call_id or ""
        try:
            text, failed = await tool.run(await hooks.before(call_id, tool.name, given))
        except (Denied, msgspec.ValidationError) as refusal:
            return f"{FAILURE}{refusal}"
        outcome = await hooks.after(call_id, tool.name, text)
        hooks.journal.heard()
        text = "\n\n".join(filter(None, [outcome.text, outcome.note])).encode(errors="replace").decode()
        return f"{FAILURE}{text}" if failed else text

    # In the order given: a reply often holds an edit and the test run that depends on it.
    hooked: Tool[None] = Tool.from_schema(
        call, tool.name, tool.description, tool.schema, takes_ctx=True, sequential=True
    )
    hooked.strict = False
    return hooked


async def _converse(agent: Agent[None, Any], assignment: Assignment, hooks: Hooks) -> Arguments | Unfinished:
    try:
        async with agent.iter(
            assignment.task, usage_limits=UsageLimits(request_limit=assignment.turns)
        ) as run:
            async for node in run:
                if Agent.is_call_tools_node(node):
                    _log(node.model_response, hooks)
    except UsageLimitExceeded:
        return Unfinished(Ending.OUT_OF_TURNS)
    except ModelAPIError as fault:
        return Unfinished(Ending.MODEL_FAILED, str(fault))
    except UnexpectedModelBehavior as fault:
        return Unfinished(Ending.NO_REPORT, str(fault))
    output = run.result.output if run.result else ""
    return output if isinstance(output, dict) else Unfinished(Ending.NO_REPORT, output)


def _log(response: ModelResponse, hooks: Hooks) -> None:
    hooks.journal.model = response.model_name or hooks.journal.model
    for part in response.parts:
        if isinstance(part, TextPart):
            hooks.journal.note(part.content)
        elif isinstance(part, ToolCallPart):
            hooks.journal.call(part.tool_name, part.args_as_dict())
