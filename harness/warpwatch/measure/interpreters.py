"""Whether one build's Python process can run another build's code."""

from warpwatch.builds.build import Build
from warpwatch.builds.environment import LINKS

_START_UP_FILES = ("env/lib/*/site-packages/*.pth", "env/lib/*/site-packages/sitecustomize*", "src/*/sitecustomize.py")


def why_two_pythons(base: Build, head: Build) -> str:
    """Says why a process that was started for one build cannot turn to the other, or returns an empty string."""
    if base.cell != head.cell or base.image != head.image:
        return "the builds run in two environments"
    if base.uses != head.uses or bool(base.python) != bool(head.python):
        return "the builds depend on different packages"
    if base.folder == head.folder and base.surroundings != head.surroundings:
        return "the suite asks which commit it measures"
    if file := start_up_code(base) or start_up_code(head):
        return f"a build's {file} runs as Python starts"
    return ""


def start_up_code(build: Build) -> str:
    """Names a file of the build's that Python runs as it starts, and that no process can then be rid of."""
    folder = build.products.parent
    files = [*(file for glob in _START_UP_FILES for file in folder.glob(glob)), *folder.glob("src/sitecustomize.py")]
    runs = (file for file in files if file.suffix != ".pth" or b"import" in file.read_bytes())
    return next((file.name for file in runs if file.name != LINKS), "")
