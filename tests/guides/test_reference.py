"""The reference pages list what the code has: no more, and no less.

A table's first heading says what it lists, and its first column holds the names, in backticks.
"""

import ast
import inspect
import json
import pkgutil
import re
from types import SimpleNamespace
from typing import get_type_hints

import pytest
from markdown_it import MarkdownIt

import warpwatch
from support import surface
from support.projects import REPOSITORY
from warpwatch.emulator.driver import main as emulator
from warpwatch.plugins import pytest as plugin
from warpwatch.project.commands import PLACEHOLDERS, PROGRAM_PLACEHOLDERS

COMMANDS, SETTINGS, PYTHON = "reference/commands.md", "reference/settings.md", "reference/python.md"


def entries(page, heading):
    """Yields (what `heading` captures, a name, the row's other cells) for the tables whose first heading matches."""
    rows = []
    for token in MarkdownIt().enable("table").parse((REPOSITORY / "docs" / page).read_text()):
        if token.type == "table_open":
            rows = []
        elif token.type == "tr_open":
            rows.append([])
        elif token.type == "inline" and token.level == 4:
            rows[-1].append(token.content)
        elif token.type == "table_close" and (match := re.fullmatch(heading, rows[0][0])):
            for first, *others in rows[1:]:
                yield from ((match[match.lastindex or 0], name, others) for name in re.findall("`(.+?)`", first))


def names(page, heading):
    return {re.match(r"[\w{}-]+", name)[0] for _, name, _ in entries(page, heading)}


def facts(part, pattern):
    return {match.groups() for fact in part() if (match := re.fullmatch(pattern, fact))}


def test_every_command_with_its_arguments():
    listed = {}
    for _, usage, _ in entries(COMMANDS, "Command"):
        if usage not in listed:  # the table of JSON keys names some again
            command = re.match(r"[a-z ]+", usage)[0].strip()
            listed[command] = len(re.findall(r"\[.*?\]|[A-Z]+", usage))
    taken = [command for (command,) in [*facts(surface.flags, r"warpwatch (.+) requires .*")] if command != "store"]
    arguments = [command for command, _ in facts(surface.flags, r"warpwatch (.+) argument (\d+): .*")]
    assert listed == {command: arguments.count(command) for command in taken}


def test_every_flag_of_every_command():
    listed = {
        (command, usage.split()[0])
        for _, usage, (commands, _) in entries(COMMANDS, "Option")
        for command in commands.split(", ")
    }
    assert listed == facts(surface.flags, r"(?:warpwatch )?([a-z ]+) (-[\w-]+): .*")


@pytest.fixture(scope="module")
def settings():
    """The default and the meaning of each listed key, by its path as `surface` spells it."""
    listed = entries(SETTINGS, "Key of `(.+)`")
    return {re.sub(r"\[\]|\.NAME|\.GLOB", ".*", f"{table}.{key}"): cells for table, key, cells in listed}


def test_every_setting(settings):
    assert set(settings) == {path for (path,) in facts(surface.settings, r"(\S+), default .*")}


def test_the_settings_defaults_and_choices(settings):
    defaults = dict(facts(surface.settings, r"(\S+), default (.*)"))
    stated = {path: match[1] for path, (cell, _) in settings.items() if (match := re.fullmatch("`([^`]+)`", cell))}
    assert stated
    assert {path: json.loads(text) for path, text in stated.items()} == {
        path: ast.literal_eval(defaults[path]) for path in stated
    }
    required = facts(surface.settings, r"(\S+) requires (.*)")
    assert {path for path, (cell, _) in settings.items() if cell == "Required"} == {
        f"{table}.{key}" for table, keys in required for key in ast.literal_eval(keys)
    }
    choices = facts(surface.settings, r"(\S+\w) may be '(.*)'")
    assert choices
    assert [(path, choice) for path, choice in choices if not re.search(f'`"?{choice}"?`', str(settings[path]))] == []


def test_every_placeholder():
    assert names(SETTINGS, "Placeholder") == {f"{{{name}}}" for name in (*PLACEHOLDERS, *PROGRAM_PLACEHOLDERS)}


def test_every_environment_variable():
    used = set()
    for path in (*REPOSITORY.glob("harness/warpwatch/**/*"), *REPOSITORY.glob("ci/**/*")):
        if path.is_file() and path.suffix != ".pyc":
            # The emulator's macros have the same prefix, so there only a name that is looked up counts.
            start = r'(?:getenv\(|environ\S*[(\[])"' if "emulator" in path.relative_to(REPOSITORY).parts else r"\b"
            used.update(re.findall(start + r"(WARPWATCH_[A-Z_]+)", path.read_text(errors="replace")))
    assert {name for name in names(SETTINGS, "Variable") if name.startswith("WARPWATCH_")} == used


def arguments_of(path):
    """The signature without `self` and the types, or None for what is no function and has no __init__ of ours."""
    try:
        value = pkgutil.resolve_name(path)
    except AttributeError:  # a field with no default
        return None
    if not inspect.isfunction(value.__init__ if inspect.isclass(value) else value):
        return None
    parameters = inspect.signature(value).parameters.values()
    return inspect.Signature([one.replace(annotation=one.empty) for one in parameters if one.name != "self"])


def test_every_python_name_with_its_arguments():
    listed = {}
    for owner, usage, _ in entries(PYTHON, r"\w+ (?:in|of) `(.+)`"):
        name, bracket, rest = usage.partition("(")
        listed[f"{owner}.{name}"] = bracket + rest
    public = {path for (path,) in facts(surface.python_names, r"([\w.]+)")}
    # A plugin is named by its module, a record's fields are the store's columns, and Skip is a plain exception.
    whole = r"(warpwatch\.(?:plugins\.\w+|records\.\w+|Skip))\..*"
    public = {re.sub(whole, r"\1", path) for path in public}

    offered = [f"warpwatch.{name}" for name in dir(warpwatch)]
    public |= {f"warpwatch.Kernel.{name}" for name in get_type_hints(warpwatch.Kernel) if not name.startswith("_")}
    # An argument of a class is an attribute too, which the signature has already named.
    arguments = {f"{path}.{name}" for path in offered if (found := arguments_of(path)) for name in found.parameters}
    owners = {path.rpartition(".")[0] for path in listed}
    assert sorted(public - arguments - owners - set(listed)) == []
    assert sorted(set(listed) - public - arguments) == []

    callables = [path for path in listed if not path.startswith("warpwatch.records.")]
    expected = {path: str(arguments_of(path) or "") for path in callables}
    expected["warpwatch.detect_changes"] = expected.pop("warpwatch.analysis.changes.detect_changes")
    assert {path: listed[path] for path in expected} == expected


def test_the_defaults_of_a_kernel():
    rows = entries(PYTHON, "Attribute of `warpwatch.Kernel`")
    stated = {name: match[1] for _, name, (cell, _) in rows if (match := re.fullmatch("`([^`]+)`", cell))}
    assert stated
    assert {name: ast.literal_eval(text) for name, text in stated.items()} == {
        name: getattr(warpwatch.Kernel, name) for name in stated
    }


def test_the_pytest_plugin():
    options, markers = set(), set()
    group = SimpleNamespace(addoption=lambda name, **_: options.add(name))
    plugin.pytest_addoption(SimpleNamespace(getgroup=lambda _: group))
    plugin.pytest_configure(SimpleNamespace(addinivalue_line=lambda _, line: markers.add(line.partition(":")[0])))
    assert names(PYTHON, "pytest option") == options
    assert {usage for _, usage, _ in entries(PYTHON, "pytest marker")} == markers
    assert names(PYTHON, "pytest fixture") == set(
        re.findall(r"@pytest.fixture.*\ndef (\w+)", inspect.getsource(plugin))
    )


def test_the_emulators_options(capsys):
    assert emulator(["--help"]) == 0
    assert names(PYTHON, "Emulator option") == set(re.findall(r"--[\w-]+", capsys.readouterr().out))


def test_the_messages_that_troubleshooting_quotes():
    """Each fixed part of a message stands in some string of the source."""
    trees = [ast.parse(path.read_text()) for path in REPOSITORY.glob("harness/warpwatch/**/*.py")]
    strings = "\0".join(str(node.value) for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    parts = [part for _, quoted, _ in entries("guides/troubleshooting.md", "Message") for part in quoted.split("…")]
    assert parts
    assert [part for part in parts if part.strip() not in strings] == []
