"""In chat completions, some of OpenAI's models take tools only with reasoning off."""

lazy from pydantic_ai.providers.openai import OpenAIProvider

NEEDS_RESPONSES = "takes tools only through OpenAI's Responses API, which Hydra does not speak"


def must_not_reason(model: str) -> bool:
    return _limits(model)[0]


def needs_responses_api(model: str) -> bool:
    must, can = _limits(model)
    return must and not can


def _limits(model: str) -> tuple[bool, bool]:
    """Whether reasoning must be off, and whether it can be."""
    if not model.startswith("gpt-"):
        return False, False  # spares the gateway a heavy import
    profile = OpenAIProvider.model_profile(model) or {}
    return (
        bool(profile.get("openai_chat_function_tools_require_reasoning_off")),
        bool(profile.get("openai_supports_reasoning_effort_none")),
    )
