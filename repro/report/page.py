"""The report as one HTML file that needs no network."""

import base64
import hashlib
import math
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from repro.protocol.models import label
from repro.protocol.prompts import wording
from repro.report import text_tables
from repro.report.description import differences, table_findings
from repro.report.exports import QUOTES, flush_right, quotes_table
from repro.report.model_summary import CAUTIONS, opening, summary_title
from repro.report.record import Report
from repro.report.summary import SECTIONS, absences, explanation, headline, section_of
from repro.report.text_tables import CLAIM_DIGITS, measured, prominent, table_notes
from repro.report.transcripts import Examples
from repro.report.usage import UsageTables

TEMPLATES = Path(__file__).with_name("templates")


def render_page(report: Report, examples: Examples, usage: UsageTables, files: Mapping[str, bytes]) -> str:
    """`files` are the report's other files. The figures among them are embedded."""
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers = (
        label,
        flush_right,
        measured,
        prominent,
        table_notes,
        quotes_table,
        explanation,
        absences,
        table_findings,
        math.isnan,
        opening,
        summary_title,
    )
    environment.globals |= {helper.__name__: helper for helper in helpers}
    environment.globals |= {
        "format": text_tables,
        "report": report,
        "examples": examples,
        "wording": wording(),
    }
    environment.tests["nan"] = math.isnan
    environment.filters["base64"] = _base64
    style, script = ((TEMPLATES / name).read_text(encoding="utf-8") for name in ("page.css", "page.js"))
    return environment.get_template("page.html").render(
        headline=headline(report),
        sections={key: [r for r in report.results if section_of(r) == key] for key in SECTIONS},
        titles=SECTIONS,
        differences=[*usage.gaps, *differences(report.description)],
        usage=usage,
        files=files,
        quotes=QUOTES,
        cautions=CAUTIONS,
        claim_digits=CLAIM_DIGITS,
        version=metadata.version("difficulty-repro"),
        style=style,
        script=script,
        policy=f"default-src 'none'; img-src data:; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'",
    )


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _digest(source: str) -> str:
    """Lets the page's own style or script run, and no other."""
    return f"'sha256-{_base64(hashlib.sha256(source.encode()).digest())}'"
