"""Renders a persona's prompts."""

from hashlib import sha256

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from agents.persona import FOLDER, Persona
from agents.skill import load_skill


def clip(text: str, limit: int) -> str:
    """Keeps both ends: a log names its command first and its failures last."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half} characters left out ...]\n{text[-half:]}"


def fence(text: str, label: str, limit: int) -> str:
    """Encloses someone else's text in a tag that holds its digest, which the text therefore cannot hold.

    Unlike a random tag, it is the same for the same text, so the prompt can be cached.
    """
    body = clip(text.strip("\n"), limit)
    tag = f"{label}-{sha256(body.encode()).hexdigest()[:16]}"
    return f"<{tag}>\n{body}\n</{tag}>\n"


_templates = Environment(
    loader=FileSystemLoader(FOLDER), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_templates.filters.update(clip=clip, fence=fence)


def compile_shared() -> None:
    """What every persona's prompts include."""
    for name in ("parts", "system"):
        _templates.get_template(f"prompts/{name}.md.j2")


def render(persona: Persona, template: str, **values: object) -> str:
    return _templates.get_template(f"{persona.name}/{template}.md.j2").render(persona=persona, **values)


def render_part(name: str, **values: object) -> str:
    return _templates.get_template(f"prompts/{name}.md.j2").render(**values)


def render_skills(persona: Persona, *, can_read: bool) -> str:
    skills = [load_skill(name) for name in persona.skills]
    return render_part("skills", skills=skills, can_read=can_read)
