"""Rendering the templates of web/."""

from functools import cache
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from harness.causes.risk import Risk
from harness.report import kernels
from harness.report.evidence import (
    behaviour_tone,
    behaviour_words,
    evidence_lines,
    one_case_lines,
    risk_tone,
    risk_words,
)
from harness.report.html.escaping import is_web_link, visible
from harness.report.html.witness import witness_mosaics
from harness.shipped import shipped
from harness.wording import clipped, counted, listed


def _as_text(value: object) -> object:
    """Every value passes here before it is escaped, so no template can forget to."""
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(shipped("web") / "templates"),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"counted": counted, "clipped": clipped, "listed": listed, "number": "{:,}".format}
    shared = (
        Risk,
        behaviour_tone,
        behaviour_words,
        evidence_lines,
        one_case_lines,
        risk_tone,
        risk_words,
        witness_mosaics,
    )
    environment.globals |= {each.__name__: each for each in shared}
    environment.globals["kernel_words"] = kernels
    environment.tests["web_link"] = is_web_link
    return environment


def compile_all() -> None:
    for name in _environment().list_templates():
        _environment().get_template(name)


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)
