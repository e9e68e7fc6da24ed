"""Writing a report: its sections' Markdown, and the same as one page of HTML."""

from pathlib import Path

from harness.figures import drawing
from harness.report import markdown as md
from harness.report.context import Report
from harness.report.page import html_page
from harness.report.sections import sections_of
from harness.study.evidence import Evidence


def write_report(evidence: Evidence, to: Path) -> None:
    (to / "figures").mkdir()
    report, spec = Report(evidence, to), evidence.study.spec
    blocks = [f"# {md.text(spec.name)}", md.text(spec.description)]
    with drawing.styled():
        blocks += [block for section in sections_of(report) for block in section(report)]
    markdown = "\n\n".join(filter(None, blocks)) + "\n"
    (to / "report.md").write_text(markdown, "utf-8")
    (to / "report.html").write_text(html_page(spec.name, markdown, to), "utf-8")
