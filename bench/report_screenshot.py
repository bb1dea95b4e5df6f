"""Takes a screenshot of a store's HTML report, as for the README.

python bench/report_screenshot.py STORE PNG
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

# Of the lists that would make the picture too long, what it leaves out.
SHORTENED = ".incident ~ .incident, .alarm ~ .alarm ~ .alarm ~ .alarm, footer"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("png")
    parser.add_argument(
        "--sections", default="verdict,grid,alarms,roofline", help="those to show, if the page has them"
    )
    parser.add_argument("--cell", action="append", default=[], help="as for `warpwatch report`")
    parser.add_argument("--open", default="", metavar="TEXT", help="unfold the alarm whose name has this text")
    parser.add_argument("--dark", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = Path(folder, "report.html")
        options = ["--store", arguments.store, "-o", str(report), *(f"--cell={glob}" for glob in arguments.cell)]
        subprocess.run([sys.executable, "-m", "warpwatch", "report", *options], check=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(
            viewport={"width": 1200, "height": 4000},
            device_scale_factor=1.5,
            color_scheme="dark" if arguments.dark else "light",
            offline=True,
        )
        page.goto(report.as_uri())
        wanted = ", ".join(f"#{name}" for name in arguments.sections.split(","))
        page.add_style_tag(
            content=f"section:not({wanted}), {SHORTENED} {{ display: none }} body {{ display: flow-root }}"
        )
        for alarm in page.locator("details.alarm:visible").all() if arguments.open else ():
            if (alarm.get_attribute("open") is not None) != (arguments.open in alarm.get_attribute("data-name")):
                alarm.locator("summary").first.click()
        for graph in page.locator(".graph:visible").all():
            graph.locator(".main-svg").first.wait_for()
        page.locator("body").screenshot(path=arguments.png)


if __name__ == "__main__":
    main()
