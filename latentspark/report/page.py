"""One self-contained HTML page, with no script. Every value is escaped."""

from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from latentspark import __version__
from latentspark.report import formats
from latentspark.units import counted


def render(package: str, template: str, **values: Any) -> str:
    """Fill a template from a job's package. It may extend `base.html` and use `figures.html`."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("latentspark.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        counted=counted,
        grouped="{:,}".format,
        money=formats.money,
        q_value=formats.q_value,
        shortened=formats.shortened,
    )
    return environment.get_template(template).render(version=__version__, **values)
