"""Everything that a user's program may rely on, as lists of facts. A release keeps every fact of those before it.

To record a release, check it out and run: PYTHONPATH=tests python -m support.surface > tests/release/COMMIT.json
"""

import hashlib
import importlib
import inspect
import json
import shutil
import tempfile
from dataclasses import fields, is_dataclass
from pathlib import Path

from typer.main import get_command

import warpwatch
from support.projects import REPOSITORY, Scratch
from warpwatch.cli.main import app
from warpwatch.project import accepted, config, matrix
from warpwatch.records import TABLES

STORES = REPOSITORY / "tests/release/stores"
# Besides what `import warpwatch` offers: the names that the manual gives, and what their functions return.
DOCUMENTED = (
    "warpwatch.analysis.changes.ChangePoint",
    "warpwatch.analysis.changes.Detection",
    "warpwatch.analysis.changes.detect_changes",
    "warpwatch.analysis.history.Change",
    "warpwatch.analysis.verdict.Estimate",
    "warpwatch.jobs.regressions.Regressions",
    "warpwatch.jobs.regressions.regressions",
    "warpwatch.plugins.asv.CellEnvironment",
    "warpwatch.plugins.pytest.pytest_addoption",
    "warpwatch.store.loading.Tables",
    *(f"warpwatch.records.{record.__name__}" for record in TABLES.values()),
)


def flags(command=None, path="warpwatch"):
    command = command or get_command(app)
    yield f"{path} requires {[parameter.name for parameter in command.params if parameter.required]}"
    for place, argument in enumerate(one for one in command.params if one.param_type_name == "argument"):
        yield f"{path} argument {place}: {argument.nargs} values, default {argument.default!r}"
    for option in (one for one in command.params if one.param_type_name == "option"):
        form = "a switch" if option.is_flag else "repeatable" if option.multiple else "one value"
        for spelling in option.opts:
            yield f"{path} {spelling}: {form}, default {option.default!r}"
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from flags(subcommand, f"{path} {name}")


def python_names():
    for path in (*(f"warpwatch.{name}" for name in dir(warpwatch)), *DOCUMENTED):
        module, _, name = path.rpartition(".")
        value = getattr(importlib.import_module(module), name)
        yield from _signature(path, value)
        if inspect.isclass(value) and not module.endswith("plugins.asv"):
            members = {*dir(value), *(field.name for field in (fields(value) if is_dataclass(value) else ()))}
            for member in (member for member in members if not member.startswith("_")):
                yield from _signature(f"{path}.{member}", getattr(value, member, None))


def _signature(path, value):
    yield path
    if not inspect.isfunction(value) and not inspect.isfunction(getattr(value, "__init__", None)):
        return
    parameters = inspect.signature(value).parameters.values()
    yield f"{path} requires {sorted(one.name for one in parameters if one.default is one.empty)}"
    for place, one in enumerate(parameters):
        where = "keyword" if one.kind is one.KEYWORD_ONLY else f"{one.kind.description} {place}"
        yield f"{path}({one.name}): {where}" + f", default {one.default!r}" * (one.default is not one.empty)


def settings():
    files = {"asv.conf.json": config.ProjectFile, "matrix": matrix._Matrix, "accepted": accepted._File}
    for file, model in files.items():
        schema = model.model_json_schema()
        yield from _schema_keys(file, schema, schema.get("$defs", {}))


def _schema_keys(path, schema, definitions):
    if not isinstance(schema, dict):
        return
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    yield from (f"{path} may be {choice!r}" for choice in schema.get("enum", ()))
    if "properties" in schema:
        yield f"{path} requires {sorted(schema.get('required', ()))}"
    for name, inner in schema.get("properties", {}).items():
        yield f"{path}.{name}, default {inner.get('default')!r}"
        yield from _schema_keys(f"{path}.{name}", inner, definitions)
    for inner in (schema.get("items"), schema.get("additionalProperties"), *schema.get("anyOf", ())):
        yield from _schema_keys(f"{path}.*", inner, definitions)


def json_keys():
    """From real commands, in a project whose one value doubles."""
    with tempfile.TemporaryDirectory() as folder:
        project = Scratch(folder)
        for number in range(12):
            project.commit({"value.txt": str(200 if number > 5 else 100) + " " * number})
        rows = "".join(f"s,{number},{20 if number > 9 else 10}\n" for number in range(20))
        project.write({"steps.csv": f"series,position,value\n{rows}", "table.csv": "name,value,unit\nb,1,ms\n"})
        shutil.copytree(STORES / "edits", Path(folder, "other"))
        for arguments, status in (
            ("nightly --branch HEAD~6", 0),
            ("run HEAD~11..HEAD", 0),
            ("compare HEAD~6 HEAD", 1),
            ("bisect HEAD~7 HEAD~4", 0),
            ("nightly --budget 0", 1),
            ("regressions", 1),
            ("accept HEAD~5 --reason why", 0),
            ("detect steps.csv", 0),
            ("cells", 0),
            ("doctor", 0),
            ("export", 0),
            ("import table.csv", 0),
            ("store merge ../other", 0),
            ("store verify", 0),
            ("store compact", 0),
        ):
            words = arguments.split()
            name = " ".join(words[: 2 if words[0] == "store" else 1])
            yield from _keys(name, project.json(*words, status=status))


def _keys(path, value):
    if value is not None:
        yield f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _keys(f"{path}.{key}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _keys(f"{path}[]", inner)


def stored_rows(stores=STORES):
    """A digest of each column of the two stores that the first release wrote on an H100."""
    for store in sorted(stores.iterdir()):
        for table in TABLES:
            frame = getattr(warpwatch.load(store), table)
            for place, column in enumerate(frame):
                text = frame[column].to_json(orient="values", double_precision=15, date_format="iso", date_unit="us")
                digest = hashlib.sha256(text.encode()).hexdigest()[:12]
                yield f"{store.name}/{table}, column {place}, {column}: {len(frame)} rows, {digest}"


PARTS = {part.__name__: part for part in (flags, python_names, settings, json_keys, stored_rows)}

if __name__ == "__main__":
    print(json.dumps({name: sorted(set(part())) for name, part in PARTS.items()}, indent=0))
