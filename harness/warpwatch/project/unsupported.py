"""Names each setting of asv's that Warpwatch does not follow."""

from warpwatch.errors import suggestion
from warpwatch.project.config import Project, ProjectFile
from warpwatch.project.environments import CONDA_TYPES, OLDEST_PYTHON, is_too_old

_BY_PIP = "pip installs the requirements, and conda is not used"
_BY_SIZE = "the cache is limited by warpwatch.cache_size"
_INSTEAD = {
    "build_cache_size": _BY_SIZE,
    "wheel_cache_size": _BY_SIZE,
    "conda_channels": _BY_PIP,
    "conda_environment_file": "list its packages under matrix.req, or install them beside Warpwatch",
    "install_timeout": "each command is limited by warpwatch.build_timeout",
    "launch_method": "one worker runs all of a cell's cases",
    "regressions_first_commits": "accept an old change with `warpwatch accept`",
    "regressions_thresholds": "set warpwatch.thresholds",
}
# These keys affect only the look of asv's site, or nothing at all.
_HARMLESS = ("project_url", "hash_length", "$schema")


def unsupported_settings(project: Project) -> list[str]:
    file = project.file
    found = {}
    for key, value in (file.model_extra or {}).items():
        if key not in _HARMLESS and value not in ([], {}, "") and not key.startswith(("_", "/", "#")):
            nearest = suggestion(key, [*_INSTEAD, *ProjectFile.model_fields], likeness=0.75)
            found[key] = _INSTEAD.get(key) or f"asv has no such key either.{nearest}".removesuffix(".")
    if file.environment_type in CONDA_TYPES:
        found[f"environment_type {file.environment_type}"] = _BY_PIP
    elif file.environment_type.startswith("existing"):
        found["environment_type existing"] = "each commit is built and installed in an environment of its own"
    if file.dvcs != "git":
        found[f"dvcs {file.dvcs}"] = "only git is read"
    for plugin in file.plugins:
        if "warpwatch" not in plugin:
            found[f"plugin {plugin}"] = "only stock asv loads plugins"
    for python in filter(is_too_old, [*file.pythons, *(str(entry.get("python", "")) for entry in file.include)]):
        found[f"Python {python}"] = "benchmarks run in {}.{} or later".format(*OLDEST_PYTHON)
    return [f"{project.path.name}: {setting} is not supported: {instead}" for setting, instead in found.items()]
