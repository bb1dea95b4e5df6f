"""Adds our scripts and style to asv's page."""

import re
from importlib.resources import files
from pathlib import Path

_SCRIPTS = ("plots.js", "pages.js", "keyboard.js", "cases.js", "regressions.js")
_STYLE = "site.css"
_OUR_TAGS = "".join(f'<script src="warpwatch/{name}"></script>\n' for name in _SCRIPTS)
_EDITS = {
    "<html>": '<html lang="en">',
    "<title>": '<meta name="viewport" content="width=device-width, initial-scale=1">\n<title>',
    # Ours come after the scripts that define asv's functions, and before those that register its pages.
    r'src="asv_ui\.js">\s*</script>': rf"\g<0>\n{_OUR_TAGS}",
    r'<script[^>]*src="regressions\.js">\s*</script>': "",
    "</head>": f'<link rel="stylesheet" href="warpwatch/{_STYLE}">\n</head>',
    '<li id="nav-li-graphdisplay">': r'<li id="nav-li-report"><a href="report.html">Report</a></li>\n\g<0>',
    '<input id="range"': r'\g<0> aria-label="The commits shown"',
}


def adjust_page(site: Path) -> None:
    (site / "warpwatch").mkdir()
    for name in (*_SCRIPTS, _STYLE):
        (site / "warpwatch" / name).write_bytes(files(__package__).joinpath("static", name).read_bytes())
    (site / "regressions.js").unlink()
    html = (site / "index.html").read_text(encoding="utf-8")
    for pattern, replacement in _EDITS.items():
        html = re.sub(pattern, replacement, html, count=1)
    (site / "index.html").write_text(html, encoding="utf-8")
