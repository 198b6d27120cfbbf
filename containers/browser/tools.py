"""The tester's tools: those of Playwright MCP that it may use, and Hydra's own."""

import re
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from agents.engines.mcp_server import Json
from containers.browser.steps import Call, NotAStep, Pattern, Step

# With the arguments that each may have. None takes a file's name, and none runs a script.
ACTIONS = {
    "browser_navigate": ("url",),
    "browser_navigate_back": (),
    "browser_click": ("target", "doubleClick", "button", "modifiers"),
    "browser_hover": ("target",),
    "browser_type": ("target", "text", "submit", "slowly"),
    "browser_fill_form": ("fields",),
    "browser_select_option": ("target", "values"),
    "browser_press_key": ("key",),
    "browser_handle_dialog": ("accept", "promptText"),
    "browser_resize": ("width", "height"),
}
LOOKS = {
    "browser_snapshot": ("target", "depth"),
    "browser_find": ("text", "maxResults"),
    "browser_wait_for": ("text", "textGone", "time"),
    "browser_take_screenshot": (),
    "browser_console_messages": ("level",),
}
BORROWED = ACTIONS | LOOKS


class StartScenario(Struct, forbid_unknown_fields=True):
    """Begin a scenario, or begin it again, with a fresh app, a fresh browser and an empty recording."""

    number: int


class Verify(Struct, forbid_unknown_fields=True):
    """Add an assertion to the recording. It is checked when finish_scenario replays the recording."""

    check: Annotated[
        Literal[
            "visible", "hidden", "text", "texts", "value", "count",
            "checked", "unchecked", "enabled", "disabled", "focused", "url", "title",
        ],
        Meta(
            description="text: the element shows `expected`. texts: the locator matches just as many "
            "elements as `expected` lists, and each, in order, shows its text. value, count: equal to "
            "`expected`. url, title: the page's contains `expected`."
        ),
    ]  # fmt: skip
    target: Annotated[
        str,
        Meta(description="A Playwright locator, such as getByRole('listitem'), or a ref from the snapshot."),
    ] = ""
    expected: str | int | list[str] | None = None


class KeepAssertion(Struct, forbid_unknown_fields=True):
    """When mending a recording: put its next assertion here."""


class FinishScenario(Struct, forbid_unknown_fields=True):
    """Give the verdict. A pass is replayed from a fresh app, and counts only if that is green."""

    verdict: Literal["pass", "fail", "not-in-browser"]
    reason: Annotated[str, Meta(description="Unless it is a pass: what you expected and what you saw.")] = ""


Own = StartScenario | Verify | KeepAssertion | FinishScenario
OWN: dict[str, type[Own]] = {
    "start_scenario": StartScenario,
    "verify": Verify,
    "keep_assertion": KeepAssertion,
    "finish_scenario": FinishScenario,
}
NAMES = (*OWN, *BORROWED)


def describe(playwright_tools: list[Json]) -> list[Json]:
    tools = []
    for name, arguments in OWN.items():
        schema = msgspec.json.schema_components([arguments])[1][arguments.__name__]
        tools.append({"name": name, "description": schema.pop("description"), "inputSchema": schema})
    for tool in playwright_tools:
        if (allowed := BORROWED.get(tool["name"])) is not None:
            given = tool["inputSchema"]
            schema = {
                "type": "object",
                "properties": {name: each for name, each in given["properties"].items() if name in allowed},
                "required": [name for name in given.get("required", ()) if name in allowed],
            }
            tools.append({"name": tool["name"], "description": tool["description"], "inputSchema": schema})
    return tools


def assertions_for(
    check: str, target: tuple[Call, ...], expected: str | int | list[str] | None
) -> list[Step]:
    """Playwright's text matchers also read hidden elements, so those are filtered out."""
    if bool(target) == (check in ("url", "title")):
        raise NotAStep(f"`{check}` {'takes no' if target else 'needs a'} target")
    shown = (*target, Call("filter", (), (("visible", True),)))
    text = "" if expected is None or isinstance(expected, list) else str(expected)
    match check, expected:
        case "url" | "title", _ if text.strip():
            # `re.escape` also escapes spaces and more, which is harder to read.
            part = Pattern(re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", text))
            return [Step((), Call("toHaveURL" if check == "url" else "toHaveTitle", (part,)))]
        case "text", _ if text.strip():
            return [Step(shown, Call("toContainText", (text,)))]
        case "texts", [*texts] if texts and all(map(str.strip, texts)):
            calls = Call("toHaveCount", (len(texts),)), Call("toContainText", (tuple(texts),))
            return [Step(shown, call) for call in calls]
        case "value", str() | int():
            return [Step(target, Call("toHaveValue", (text,)))]
        case "count", _ if re.fullmatch(r"[0-9]{1,9}", text):
            return [Step(shown, Call("toHaveCount", (int(text),)))]
        case "unchecked", None:
            return [Step(target, Call("toBeChecked"), negated=True)]
        case "visible" | "hidden" | "checked" | "enabled" | "disabled" | "focused", None:
            return [Step(target, Call(f"toBe{check.capitalize()}"))]
    raise NotAStep(f"`expected` does not fit the check `{check}`")
