"""The matrix file: toolchains and architectures, made into cells."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ByteSize, Field

from warpwatch.errors import UsageError
from warpwatch.project.cell import VENDORS, Backend, Cell, Requirement
from warpwatch.project.validation import Strict, key_path, parse_toml, read_settings_text, validated
from warpwatch.runtime.gpus import find_gpus, gpu_faults
from warpwatch.runtime.image import Image
from warpwatch.selection import chosen_cells

_NATIVE = "native"  # whichever of the vendor's GPUs this machine has
_NVIDIA, _AMD = r"sm_\d{2,3}[af]?", r"gfx[0-9a-f]{3,4}(:(xnack|sramecc)[+-])*"
_ARCH_FORMS = {
    "cuda": (_NVIDIA, "sm_80"),
    "rocm": (_AMD, "gfx90a"),
    "ptx": (_NVIDIA, "sm_80"),
    "emulator": (f"{_NVIDIA}|{_AMD}", "sm_80 or gfx90a"),
}


class NoNativeGpuError(UsageError):
    """The matrix asks only for this machine's GPUs, and none was found."""


def _text(value: Any) -> Any:
    return str(value) if isinstance(value, int) and not isinstance(value, bool) else value


_Flags = Annotated[list[str], BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value)]
_Variables = dict[str, Annotated[str, BeforeValidator(_text)]]


class _Toolchain(Strict):
    backend: Backend
    archs: list[str] = []
    compiler: str = ""
    flags: _Flags = []
    env: _Variables = {}
    require: Requirement = "nothing"
    image: str = ""
    dockerfile: str = ""
    context: str = ""
    args: _Variables = {}
    build_network: str = "default"
    network: bool = False
    memory: ByteSize = Field(default=ByteSize(Image.memory), ge=6 << 20)
    python: str = "python3"


class _Override(Strict):
    flags: _Flags = []
    env: _Variables = {}
    require: Requirement | None = None


class _Matrix(Strict):
    toolchains: dict[str, _Toolchain]
    exclude: list[str] = []
    cells: dict[str, _Override] = {}


def read_matrix(path: Path) -> tuple[Cell, ...]:
    document = parse_toml(read_settings_text(path), path)
    _refuse_unquoted_dots(document, path)
    matrix = validated(_Matrix, document, path)
    cells = [cell for name, toolchain in matrix.toolchains.items() for cell in _cells(name, toolchain, path)]
    for glob, override in matrix.cells.items():
        chosen = select_cells(cells, [glob], f"{path}: {key_path('cells', glob)}")
        cells = [_overridden(cell, override) if cell in chosen else cell for cell in cells]
    excluded = select_cells(cells, matrix.exclude, f"{path}: exclude")
    if not (kept := tuple(cell for cell in cells if cell not in excluded)):
        if not cells and any(_NATIVE in toolchain.archs for toolchain in matrix.toolchains.values()):
            why = " ".join(gpu_faults()) or "Name an architecture too, so that it is compiled."
            raise NoNativeGpuError(f"{path}: the matrix has no cell, since `native` finds no GPU. {why}")
        raise UsageError(f"{path}: toolchains: the matrix has no cell. Add a toolchain, or exclude less.")
    return kept


def select_cells(cells: Sequence[Cell], globs: Sequence[str], option: str = "--cell") -> list[Cell]:
    """The cells that match any glob, in the matrix's order."""
    names = chosen_cells([cell.name for cell in cells], globs, option)
    return [cell for cell in cells if cell.name in names]


def _refuse_unquoted_dots(document: dict[str, Any], path: Path) -> None:
    toolchains = document.get("toolchains")
    for name, table in toolchains.items() if isinstance(toolchains, dict) else ():
        for key, value in table.items() if isinstance(table, dict) else ():
            if key[:1].isdigit() and isinstance(value, dict):
                raise UsageError(
                    f'{path}: toolchains.{name}.{key}: a name with a dot needs quotes: [toolchains."{name}.{key}"]'
                )


def _cells(name: str, toolchain: _Toolchain, path: Path) -> list[Cell]:
    def refuse(key: str, problem: str) -> UsageError:
        return UsageError(f"{path}: {key_path('toolchains', name, *key.split())}: {problem}")

    if not re.fullmatch(r"\w[\w.+-]*", name):
        raise refuse("", "name a toolchain with letters, digits, dots and dashes only.")
    if toolchain.backend == "host":
        if toolchain.archs:
            raise refuse("archs", "a host toolchain has no architectures. Remove this key.")
    else:
        form, example = _ARCH_FORMS[toolchain.backend]
        if not toolchain.archs:
            raise refuse("archs", f"list at least one architecture, such as {example}.")
        for arch in toolchain.archs:
            if not re.fullmatch(form, arch) and not (arch == _NATIVE and toolchain.backend in VENDORS):
                raise refuse("archs", f"{arch!r} is no {toolchain.backend} architecture. Write it like {example}.")
    if toolchain.image and toolchain.dockerfile:
        raise refuse("image", "give either image or dockerfile, not both.")
    if toolchain.args and not toolchain.dockerfile:
        raise refuse("args", "these are a Dockerfile's arguments. Add dockerfile, or remove them.")
    if toolchain.dockerfile and not (path.parent / toolchain.dockerfile).is_file():
        raise refuse("dockerfile", f"{toolchain.dockerfile} is not there. Give its path from the matrix file's folder.")
    own = toolchain.model_dump(include={"backend", "compiler", "env", "require"})
    cell = Cell(name, image=_image(toolchain, path.parent.resolve()), flags=tuple(toolchain.flags), **own)
    return [replace(cell, arch=arch) for arch in dict.fromkeys(_archs(toolchain))]


def _archs(toolchain: _Toolchain) -> list[str]:
    listed = [arch for arch in toolchain.archs or [""] if arch != _NATIVE]
    if _NATIVE not in toolchain.archs:
        return listed
    here = (gpu for gpu in find_gpus() if gpu.vendor == VENDORS[toolchain.backend])
    return listed + [gpu.arch for gpu in here if not any(map(gpu.runs, listed))]


def _image(toolchain: _Toolchain, folder: Path) -> Image | None:
    if not toolchain.image and not toolchain.dockerfile:
        return None
    return Image(
        name=toolchain.image,
        dockerfile=folder / toolchain.dockerfile if toolchain.dockerfile else None,
        context=folder / toolchain.context if toolchain.context else None,
        memory=int(toolchain.memory),
        **toolchain.model_dump(include={"args", "build_network", "network", "python"}),
    )


def _overridden(cell: Cell, override: _Override) -> Cell:
    flags, env = (*cell.flags, *override.flags), {**cell.env, **override.env}
    return replace(cell, flags=flags, env=env, require=override.require or cell.require)
