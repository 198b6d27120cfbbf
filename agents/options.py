"""What the operator has chosen for an agent, besides its model. Every stage imports this."""

from typing import Literal

from msgspec import Struct

EngineName = Literal["claude-code", "pydantic-ai"]
ENGINE_MODULES = {"claude-code": "agents.engines.claude_code", "pydantic-ai": "agents.engines.pydantic_agent"}
"""Each is slow to import, so a stage loads only its own."""


class AgentOptions(Struct, frozen=True, kw_only=True):
    engine: EngineName = "claude-code"
    """`claude-code` speaks Anthropic's Messages API, and `pydantic-ai` OpenAI's chat completions."""
    explore_model: str = ""
    """The model of the read-only `explore` subagent. With none, there is no subagent."""
    strict_delegation: bool = False
    """The agent's own searches are refused, so that it hands them to `explore`."""
    heads: bool = False
    """Heads watch this stage, so the agent fetches their advice from the gateway."""
