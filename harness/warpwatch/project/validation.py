"""Reads a settings file into a model, with errors that name the file, the key and the fix."""

import json
import tomllib
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from warpwatch.decoding import decode, read_bytes
from warpwatch.errors import UsageError, suggestion
from warpwatch.selection import check_pattern

_Model = TypeVar("_Model", bound=BaseModel)
_LARGEST_FILE = 1 << 20


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def _is_regex(pattern: str) -> str:
    try:
        check_pattern(pattern, option="")
    except UsageError as error:
        raise ValueError(error) from None
    return pattern


Regex = Annotated[str, AfterValidator(_is_regex)]


def read_settings_text(path: Path) -> str:
    """Read a settings file as text whose lines all end in a line feed."""
    content = read_bytes(path, _LARGEST_FILE, "1 MB for a settings file. Check that this is the right file.")
    return decode(path, content).replace("\r\n", "\n").replace("\r", "\n")


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path}: this is not valid TOML: {error}. Correct it there.") from None


def validated(model: type[_Model], document: Any, path: Path) -> _Model:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise UsageError("\n".join(f"{path}: {_explain(model, problem)}" for problem in problems[:10])) from None


def key_path(*parts: str | int) -> str:
    words = (f"[{part}]" if isinstance(part, int) else "." + _quoted(part) for part in parts)
    return "".join(words).lstrip(".")


def _quoted(key: str) -> str:
    return key if key.replace("_", "").replace("-", "").isalnum() else json.dumps(key)


def _explain(model: type[BaseModel], problem: Any) -> str:
    location = problem["loc"]
    key = key_path(*location) or "the top level"
    if problem["type"] == "extra_forbidden":
        known = _keys_at(model, location[:-1])
        return f"{key}: unknown key.{suggestion(str(location[-1]), known)} The keys here are {', '.join(known)}."
    if problem["type"] == "missing":
        return f"{key}: this key is missing. Add it."
    if problem["type"] == "value_error":
        return f"{key}: {problem['ctx']['error']}"
    given = repr(problem["input"])[:60]
    if problem["type"] in ("model_type", "dict_type"):
        return f"{key}: should be a table of keys and values, not {given}."
    message = problem["msg"].removeprefix("Input ")
    choices = [word for word in message.split("'")[1::2] if problem["type"] == "literal_error"]
    return f"{key}: {message}, not {given}.{suggestion(str(problem['input']), choices)}"


def _keys_at(model: type[BaseModel], location: tuple[Any, ...]) -> list[str]:
    named_by_user = False
    for part in location:
        if named_by_user or part not in model.model_fields:
            named_by_user = False
            continue
        annotation = model.model_fields[part].annotation
        named_by_user = getattr(annotation, "__origin__", None) is dict
        kinds: tuple[Any, ...] = (annotation, *get_args(annotation))
        model = next((kind for kind in kinds if hasattr(kind, "model_fields")), model)
    return list(model.model_fields)
