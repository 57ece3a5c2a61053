"""The one Jinja environment. Everything is escaped, so names and paths stay text."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("setfr_stages.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["grouped"] = "{:,}".format
    return environment


def render(template: str, /, **context: object) -> Markup:
    """Fill a file of `templates/`. The result can go into another template as it is."""
    return Markup(_environment().get_template(template).render(context))
