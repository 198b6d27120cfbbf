"""Change names: which are valid, and which an issue's text mentions."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

lazy from markdown_it import MarkdownIt  # Slow to import, and most callers want only valid_name.

_NAME = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,198}[A-Za-z0-9])?")
# Accented letters are taken in so that such a name is invalid as a whole, not cut short to another name.
_MENTION = re.compile(
    r"(?<![a-z0-9-])openspec[/\\]++changes[/\\]++((?:[a-z0-9_\u00c0-\u024f-]|\.(?=[a-z0-9_-]))+)",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


def valid_name(name: str) -> bool:
    """Whether `name` can be a change's: safe as one part of a path and of a git branch name."""
    return (
        _NAME.fullmatch(name) is not None
        and ".." not in name
        and not name.lower().endswith(".lock")
        and name.lower() != "archive"
    )


def mentioned_changes(text: str) -> list[str]:
    """The valid names that Markdown `text` shows or links to as `openspec/changes/{name}`, in order."""
    names = (name for piece in _shown(text) for name in _MENTION.findall(piece))
    return list(dict.fromkeys(n for n in names if valid_name(n) and not n.lower().endswith(".md")))


def _shown(text: str) -> Iterator[str]:
    """The text, code and link targets of the rendered page, which has no comments or unused definitions."""
    for block in MarkdownIt().parse(text):
        for token in block.children or [block]:
            if token.type == "link_open":
                yield unquote(str(token.attrs["href"]))
            elif token.type in ("code_inline", "code_block", "fence"):
                yield token.content
            else:
                yield _COMMENT.sub(" ", token.content)
        # A comment that is never closed hides the rest of the page.
        if block.type == "html_block" and block.content.rfind("<!--") > block.content.rfind("-->"):
            return
