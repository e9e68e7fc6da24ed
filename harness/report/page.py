"""A report's Markdown as one HTML file that holds its figures, runs no script and asks nothing of the network."""

import base64
import html
from pathlib import Path

from markdown_it import MarkdownIt

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2328; background: #fff; max-width: 62rem; margin: 1rem auto;
       padding: 0 1rem; overflow-wrap: break-word; }
h1 { font-size: 1.6rem; margin: 0; }
h2 { font-size: 1.25rem; border-bottom: 1px solid #d8dee4; margin: 1.4rem 0 .6rem; }
p { margin: .6rem 0; }
img { max-width: 100%; }
p:has(> img) + p { color: #59636e; font-size: .9em; margin-top: 0; }
table { display: block; overflow-x: auto; border-collapse: collapse; margin: .8rem 0; font-size: .9em; }
th, td { padding: .25rem .6rem; border-bottom: 1px solid #d8dee4; text-align: left; vertical-align: top; }
th { background: #f6f8fa; }
td { white-space: nowrap; font-variant-numeric: tabular-nums; }
pre { background: #f6f8fa; padding: .7rem; white-space: pre-wrap; }
</style>
"""


def html_page(title: str, markdown: str, folder: Path) -> str:
    """`folder` holds `figures/`."""
    parser = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["link", "autolink", "reference"])
    figures = {f"figures/{path.name}": path for path in (folder / "figures").iterdir()}
    blocks = parser.parse(markdown)
    for image in (token for block in blocks for token in block.children or [] if token.type == "image"):
        picture = base64.b64encode(figures[str(image.attrs["src"])].read_bytes()).decode()
        image.attrs["src"] = f"data:image/png;base64,{picture}"
    body = parser.renderer.render(blocks, parser.options, {})
    return f"{_HEAD}<title>{html.escape(title)}</title>\n{body}</html>\n"
