"""Steps to and from TypeScript, which is also what Playwright MCP reports its actions in."""

import re
from collections.abc import Iterable

from tree_sitter import Node

from containers.browser.steps import DIALOG_ANSWERS, KEYBOARD, Call, NotAStep, Pattern, Step, Value, quote
from gates import syntax

COMMENT = "//"
SUFFIX = ".spec.ts"
TAG = "@recorded"
"""Lets a run of the repository's own suite leave the recordings out."""

_ESCAPE = re.compile(r"\\(?:u\{([0-9a-fA-F]+)\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_PLAIN_PATTERN = re.compile(r"(?!\*)(?:[^/\\\[]|\\.)+")


def write_test(name: str, steps: Iterable[Step]) -> str:
    body = "".join(f"  await {write_step(step)};\n" for step in steps)
    return (
        "/* eslint-disable */\n"
        "// prettier-ignore\n"
        'import { expect, test } from "@playwright/test";\n\n'
        "// prettier-ignore\n"
        f'test({_write(name)}, {{ tag: ["@e2e", "{TAG}"] }}, async ({{ page }}) => {{\n{body}}});\n'
    ).replace("\n  await page.once(", "\n  page.once(")


def write_step(step: Step) -> str:
    if step.call.name in DIALOG_ANSWERS:
        return f'page.once("dialog", (dialog) => dialog.{_write_call(step.call)})'
    target = ".".join(["page", *map(_write_call, step.target)])
    if step.asserts:
        target = f"expect({target}){'.not' * step.negated}"
    return f"{target}.{_write_call(step.call)}"


def _write_call(call: Call) -> str:
    parts = [_write(value) for value in call.arguments]
    if call.options:
        parts.append("{ " + ", ".join(f"{name}: {_write(value)}" for name, value in call.options) + " }")
    return call.name if call == KEYBOARD else f"{call.name}({', '.join(parts)})"


def _write(value: Value) -> str:
    match value:
        case str():
            return quote(value, lambda point: f"\\u{{{point:x}}}")
        case Pattern(source, ignore_case) if source.isprintable() and _PLAIN_PATTERN.fullmatch(source):
            return f"/{source}/{'i' * ignore_case}"
        case Pattern(source, ignore_case):
            return f'new RegExp({_write(source)}, "{"i" * ignore_case}")'
        case tuple():
            return f"[{', '.join(map(_write, value))}]"
    return str(value).lower()


def read_test(source: str) -> tuple[Step, ...]:
    match [node for node in _parts(_parse(source)) if node.type != "import_statement"]:
        case [statement] if (call := _parts(statement)[:1]) and call[0].type == "call_expression":
            function, arguments = _field(call[0], "function"), _parts(_field(call[0], "arguments"))
            if syntax.text(function) == "test" and arguments and arguments[-1].type == "arrow_function":
                return tuple(map(_statement, _parts(_field(arguments[-1], "body"))))
    raise NotAStep("it must hold imports and one test, and nothing else")


def read_steps(source: str) -> tuple[Step, ...]:
    return tuple(map(_statement, _parts(_parse(source))))


def read_locator(source: str) -> tuple[Call, ...]:
    """From an expression such as `getByRole('listitem').first()`."""
    match read_steps(f"page.{source.strip().removeprefix('page.')}.hover()"):
        case [step]:
            return step.target
    raise NotAStep("that is more than one locator")


def _parse(source: str) -> Node:
    root = syntax.parse("typescript", source.encode()).root_node
    if root.has_error:
        raise NotAStep("it is not valid TypeScript")
    return root


def _statement(node: Node) -> Step:
    try:
        if node.type != "expression_statement":
            raise NotAStep("it is not a call")
        node = _parts(node)[0]
        return _step(_parts(node)[0] if node.type == "await_expression" else node)
    except NotAStep as fault:
        raise NotAStep(f"line {syntax.line_of(node)}: {fault}") from None


def _step(node: Node) -> Step:
    if node.type == "call_expression" and syntax.text(_field(node, "function")) == "page.once":
        match _parts(_field(node, "arguments")):
            case [event, handler] if handler.type == "arrow_function" and _value(event) == "dialog":
                match _chain(_field(handler, "body"))[1]:
                    case [answer] if answer.name in DIALOG_ANSWERS:
                        return Step((), answer)
        raise NotAStep("only a dialog can be listened for, to accept or dismiss it")
    start, calls = _chain(node)
    negated, expected = False, start.type == "call_expression"
    if expected and calls and syntax.text(_field(start, "function")) == "expect":
        negated = calls[:-1] == [Call("not")]
        subjects = _parts(_field(start, "arguments"))
        if len(subjects) == 1 and len(calls) == 1 + negated:
            start, target = _chain(subjects[0])
            calls = [*target, calls[-1]]
    if syntax.text(start) != "page" or not calls:
        raise NotAStep("it is neither a call on `page` nor an `expect` of one")
    step = Step(tuple(calls[:-1]), calls[-1], negated)
    if step.asserts != expected or step.call.name in DIALOG_ANSWERS:
        raise NotAStep(f"{step.call.name} cannot be called there")
    return step


def _chain(node: Node) -> tuple[Node, list[Call]]:
    """What `a.b().c` starts from, and its calls and properties."""
    calls: list[Call] = []
    while True:
        member = _field(node, "function") if node.type == "call_expression" else node
        if member.type != "member_expression":
            return node, calls[::-1]
        given = _parts(_field(node, "arguments")) if member is not node else []
        options = _parts(given.pop()) if given and given[-1].type == "object" else []
        name = syntax.text(_field(member, "property"))
        calls.append(Call(name, tuple(map(_value, given)), tuple(map(_option, options))))
        node = _field(member, "object")


def _option(pair: Node) -> tuple[str, Value]:
    return syntax.text(_field(pair, "key")).strip("'\""), _value(_field(pair, "value"))


def _value(node: Node) -> Value:
    text = syntax.text(node)
    match node.type:
        case "string":
            return _unescape(text[1:-1])
        case "template_string" if "${" not in text:
            return _unescape(text[1:-1])
        case "true" | "false":
            return text == "true"
        case "number" | "unary_expression" if re.fullmatch(r"-?\d{1,15}(\.\d+)?", text):
            return float(text) if "." in text else int(text)
        case "array":
            return tuple(map(_value, _parts(node)))
        case "regex" if text.endswith(("/", "/i")):
            return Pattern(text[1 : text.rindex("/")], text.endswith("i"))
        case "new_expression" if syntax.text(_field(node, "constructor")) == "RegExp":
            match [_value(part) for part in _parts(_field(node, "arguments"))]:
                case [str(source), *flags] if flags in ([], [""], ["i"]):
                    return Pattern(source, flags == ["i"])
    raise NotAStep(f"`{text[:60]}` is not a literal")


def _unescape(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        if digits := escape[1] or escape[2] or escape[3]:
            return chr(int(digits, 16))
        return _ESCAPED.get(escape[4], escape[4])

    try:
        return _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16")
    except ValueError, OverflowError:
        raise NotAStep("a string in it is not Unicode text") from None


def _parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def _field(node: Node, name: str) -> Node:
    if (child := node.child_by_field_name(name)) is None:
        raise NotAStep(f"`{syntax.text(node)[:60]}` is not a plain call")
    return child
