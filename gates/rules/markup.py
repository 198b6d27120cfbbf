"""The elements of a Vue, HTML or PHP template."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from tree_sitter import Node

from gates.rules.model import Group, Hit, Rule, file_rule, hit
from gates.rules.paths import is_product
from gates.rules.source import Source
from gates.syntax import text

_BINDING = re.compile(r"^(?::|v-bind:)")
_ELEMENTS = ("element", "style_element")


@dataclass(eq=False)
class Element:
    name: str
    """As written, except that `nc-button` is `NcButton`."""
    node: Node
    parent: Element | None
    attributes: dict[str, str] = field(default_factory=dict)
    """Fixed values, by `key`."""
    bound: dict[str, str] = field(default_factory=dict)
    """Expressions, by `key`."""
    events: dict[str, str] = field(default_factory=dict)
    """Handlers, by event with its modifiers."""
    children: list[Element] = field(default_factory=list)
    text: str = ""
    """Its own, without its children's."""

    def has(self, *names: str) -> bool:
        """Whether it may have one of these attributes. With `v-bind="object"`, it may have any."""
        return "vbind" in self.attributes or any(key(name) in self.attributes | self.bound for name in names)

    def has_value(self, *names: str) -> bool:
        values = self.attributes | self.bound
        return "vbind" in values or any(values.get(key(name), "").strip() for name in names)

    def value(self, name: str) -> str:
        """A fixed value, or a bound literal such as `:tabindex="0"`."""
        literal = re.fullmatch(r"'([^']*)'|(-?\d+|true|false)", self.bound.get(key(name), "").strip())
        return self.attributes.get(key(name), (literal[1] or literal[2] or "") if literal else "")

    def descendants(self) -> Iterator[Element]:
        stack = [iter(self.children)]
        while stack:
            if element := next(stack[-1], None):
                yield element
                stack.append(iter(element.children))
            else:
                stack.pop()

    def ancestors(self) -> Iterator[Element]:
        element = self.parent
        while element:
            yield element
            element = element.parent


def key(name: str) -> str:
    """Vue takes `input-label` and `inputLabel` for the same."""
    return name.replace("-", "").lower()


def is_template(path: str) -> bool:
    is_page = path.endswith((".html", ".php")) and path.startswith(("templates/", "src/", "public/"))
    return (is_page or path.endswith(".vue") or path == "index.html") and is_product(path)


def elements(source: Source, *names: str) -> list[Element]:
    """Those with one of these names, or all."""
    found: list[Element] | None = source.notes.get("elements")
    if found is None:
        found = source.notes["elements"] = [] if source.is_minified else list(_elements(source))
    return [each for each in found if each.name in names] if names else found


def element_rule(
    id: str, *names: str, summary: str, advice: str, group: Group = "accessibility"
) -> Callable[[Callable[[Element], object]], Rule]:
    """Makes a rule of a function that says whether an element with one of these names is at fault."""

    def make(is_faulty: Callable[[Element], object]) -> Rule:
        @file_rule(id, group, is_template, summary=summary, advice=advice)
        def rule(source: Source) -> Iterator[Hit]:
            for element in filter(is_faulty, elements(source, *names)):
                yield hit(source, element.node, f"<{element.name}>: {summary}")

        return rule

    return make


def _elements(source: Source) -> Iterator[Element]:
    def original(node: Node) -> str:
        return source.data[node.start_byte : node.end_byte].decode(errors="replace")

    stack: list[tuple[Node, Element | None]] = [(source.markup.root_node, None)]
    while stack:
        node, element = stack.pop()
        children = node.named_children
        if node.type in _ELEMENTS:
            tag_name, *attributes = children[0].named_children
            element = Element(_name(text(tag_name), source.path), node, element)
            for attribute in attributes:
                _add(element, original(attribute))
            if element.parent:
                element.parent.children.append(element)
            yield element
        for child in reversed(children):
            kind = child.type
            if kind in _ELEMENTS or kind == "ERROR":
                stack.append((child, element))
            elif element and kind == "raw_text":
                element.text = source.data[children[0].end_byte : child.end_byte].decode(errors="replace")
            elif element and kind in ("text", "entity"):
                element.text = f"{original(child)} {element.text}".strip()


def _name(tag: str, path: str) -> str:
    if "-" in tag:
        return "".join(part.capitalize() for part in tag.split("-"))
    return tag if path.endswith(".vue") else tag.lower()


def _add(element: Element, attribute: str) -> None:
    name, _, value = attribute.partition("=")
    name, value = name.strip(), value.strip()
    value = value[1:-1] if value[:1] in ("'", '"') else value
    if name.startswith(("@", "v-on:")):
        element.events[name.removeprefix("@").removeprefix("v-on:")] = value
    elif name.startswith((":", "v-bind:")):
        element.bound[key(_BINDING.sub("", name).partition(".")[0])] = value or name
    else:
        element.attributes[key(name.partition(".")[0])] = value
