"""Tells the project's code, which includes its suite and its tests, from Python's, other packages' and ours."""

import os
import sysconfig
from pathlib import Path

_OURS = f"{Path(__file__).parents[1]}/"
_PYTHON = ("<frozen ", f"{sysconfig.get_path('stdlib')}/")
# A build's environment has links to our packages in this folder.
LINKS_TO_US = "env/harness/"


def is_of_the_project(file: str) -> bool:
    if file.startswith(_OURS):
        return False
    if (products := os.environ.get("WARPWATCH_BUILD")) and file.startswith(folder := f"{Path(products).parent}/"):
        return not file.startswith(folder + LINKS_TO_US)
    return not file.startswith(_PYTHON) and "/site-packages/" not in file and "/dist-packages/" not in file
