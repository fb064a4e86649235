"""The HTML page of `export`: one run in one file that needs no ctxtrace, server or network."""

from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template

from ctxtrace.model import Step, Trace
from ctxtrace.report.export import compact_json
from ctxtrace.report.html.data import page_data
from ctxtrace.report.style import fit

STYLES = ("page.css", "panes.css")
SCRIPTS = (
    *("run.js", "text.js", "curve.js", "panes.js", "search.js"),
    *("step.js", "health.js", "links.js", "page.js"),
)
"""The scripts are joined in this order into one module, so they share their top-level names."""


def page(trace: Trace, opening: Step | None = None) -> str:
    """The page for a trace. It opens at the step `opening`, or else at the first step of the main lane."""
    style, script = _read(*STYLES), _read(*SCRIPTS)
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    return Template(_read("page.html")).substitute(
        title=escape(fit(trace.id, 80)),
        policy=policy,
        style=style,
        script=script,
        # With no "<" in it, nothing in the data can end its element.
        data=compact_json(page_data(trace, opening)).replace("<", "\\u003c"),
    )


def _read(*names: str) -> str:
    """The text of these files of this package, joined."""
    return "\n".join(files(__name__).joinpath(name).read_text("utf-8") for name in names)


def _digest(source: str) -> str:
    """The hash by which the page's content security policy allows one inline script or style."""
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
