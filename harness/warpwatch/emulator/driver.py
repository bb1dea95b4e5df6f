"""Stands in for nvcc and hipcc: preprocess, rewrite to plain C++, compile, link with the runtime."""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from warpwatch.cores import job_cores
from warpwatch.emulator.arguments import Command, Source, parse
from warpwatch.emulator.host_compiler import INCLUDE_FOLDER, HostCompiler
from warpwatch.emulator.runtime_object import runtime_object
from warpwatch.emulator.source import hip_release, host_branches, missing_features, rewrite
from warpwatch.emulator.source.unit import SourceError
from warpwatch.errors import UsageError

_USAGE = "usage: python -m warpwatch.emulator --arch=ARCH [--host-compiler=c++] NVCC_OR_HIPCC_ARGUMENTS..."


class Outcome(NamedTuple):
    succeeded: bool
    diagnostics: bytes


def main(arguments: list[str]) -> int:
    try:
        command = parse(arguments)
        compiler = HostCompiler.find(command.host_compiler)
        if command.last_step in ("--version", "--help"):
            print(_USAGE if command.last_step == "--help" else f"Warpwatch emulator, on {compiler.version}")
            return 0
        with tempfile.TemporaryDirectory(prefix="warpwatch-emulator-") as scratch:
            return 0 if _build(command, compiler, Path(scratch)) else 1
    except UsageError as error:
        print(f"warpwatch emulator: error: {error}", file=sys.stderr)
        return 2


def _build(command: Command, compiler: HostCompiler, scratch: Path) -> bool:
    sources = command.sources
    if command.last_step == "-dlink":  # There is no device code to link, but the build expects an object.
        return _show(_run(compiler, ["-c", "-x", "c++", "-", "-o", command.output or "a_dlink.o"], b""))
    if not (command.link_line if command.last_step == "link" else sources):
        raise UsageError(f"no input files\n{_USAGE}")
    if command.last_step != "link":
        if command.output and len(sources) > 1:
            raise UsageError(f"-o with {command.last_step} takes one source file, not {len(sources)}")
        outcomes = [_show(_stop_early(command, compiler, source)) for source in sources]
        return all(outcomes)

    objects = {source: str(scratch / f"{index}.o") for index, source in enumerate(sources)}
    with ThreadPoolExecutor(job_cores()) as pool:
        fiber_choice = [flag for flag in command.preprocessor_flags if flag == "-DWARPWATCH_EMULATOR_UCONTEXT"]
        runtime = pool.submit(runtime_object, compiler, fiber_choice, scratch)
        compiled = pool.map(lambda source: _compile(command, compiler, source, ["-c", "-o", objects[source]]), objects)
        outcomes = [_show(outcome) for outcome in compiled]
    if not all(outcomes):
        return False
    inputs = [objects[item] if isinstance(item, Source) else item for item in command.link_line]
    # -Bsymbolic keeps a library's calls within itself when another build of it is in the process.
    flags = [*command.compiler_flags, "-Wl,-Bsymbolic", "-pthread", "-o", command.output or "a.out"]
    return _show(_run(compiler, [*flags, *inputs, str(runtime.result()), "-ldl"]))


def _stop_early(command: Command, compiler: HostCompiler, source: Source) -> Outcome:
    step = command.last_step
    if step in ("-E", "-M", "-MM"):
        output = ["-o", command.output] if command.output else []
        result = compiler.run([step, *_preprocessing(command, compiler, source), *output])
        sys.stdout.buffer.write(result.stdout)
        return Outcome(result.returncode == 0, result.stderr)
    return _compile(command, compiler, source, [step, "-o", _product(command, source)])


def _product(command: Command, source: Source) -> str:
    return command.output or Path(source.path).stem + (".s" if command.last_step == "-S" else ".o")


def _compile(command: Command, compiler: HostCompiler, source: Source, goal: list[str]) -> Outcome:
    reading = [*_dependency_defaults(command, source), *_preprocessing(command, compiler, source)]
    if source.language == "c":
        return _run(compiler, [*reading, *goal])
    outcome = _rewrite_and_compile(command, compiler, reading, goal)
    is_hip = command.architecture.is_amd and source.language == "gpu"
    if is_hip and not outcome.succeeded and missing_features.may_need_standard_headers(_decoded(outcome.diagnostics)):
        standard = INCLUDE_FOLDER / "warpwatch_emulator" / "hip_standard.h"
        return _rewrite_and_compile(command, compiler, [*reading, "-include", str(standard)], goal)
    return outcome


def _rewrite_and_compile(command: Command, compiler: HostCompiler, reading: list[str], goal: list[str]) -> Outcome:
    preprocessed = compiler.run(["-E", *reading])
    text, warnings = _decoded(preprocessed.stdout), preprocessed.stderr
    if refusal := missing_features.in_headers(text, _decoded(warnings)):
        return Outcome(False, refusal.encode("latin-1"))
    if preprocessed.returncode:
        return Outcome(False, warnings)
    try:
        merged, about_host = _with_host_branches(command, compiler, reading, text)
    except SourceError as error:
        return Outcome(False, warnings + f"{error}\n".encode("latin-1"))
    outcome = _compile_text(command, compiler, merged, goal, in_full=True)
    errors = "" if outcome.succeeded else _decoded(outcome.diagnostics)
    causes = hip_release.explain(errors, command.architecture) + missing_features.in_code(errors)
    if errors and not causes:
        outcome = _with_less_rewriting(command, compiler, text, merged, goal, errors) or outcome
    return Outcome(outcome.succeeded, warnings + (about_host + causes).encode("latin-1") + outcome.diagnostics)


def _compile_text(command: Command, compiler: HostCompiler, text: str, goal: list[str], *, in_full: bool) -> Outcome:
    try:
        plain = rewrite(text, command.architecture, has_ext_vectors=compiler.is_clang, in_full=in_full)
    except SourceError as error:
        return Outcome(False, f"{error}\n".encode("latin-1"))
    except RecursionError:
        return Outcome(False, b"error: statements nest too deeply for the emulator. Split the function.\n")
    flags = [*_code_flags(command, compiler), *goal, "-x", "c++-cpp-output", "-"]
    result = compiler.run(flags, plain.encode("latin-1"))
    if result.returncode and compiler.is_stricter_than_clang(result.stderr):
        result = compiler.run(["-fpermissive", *flags], plain.encode("latin-1"))
    return Outcome(result.returncode == 0, result.stderr)


def _with_less_rewriting(
    command: Command, compiler: HostCompiler, text: str, merged: str, goal: list[str], errors: str
) -> Outcome | None:
    """The rewriter knows no types, so it can break valid code. Builds that, and says what it then goes without."""
    least = _compile_text(command, compiler, text, goal, in_full=False)
    if not least.succeeded:
        return None
    branches = "the host's own branches in host code"
    details = "lockstep, poison in local variables, and a GPU's answers for casts and shifts"
    outcome, lost = least, details
    if merged != text:
        attempts = [(text, True, branches), (merged, False, details), (text, False, f"{branches}, {details}")]
        for source, in_full, lost in attempts:  # noqa: B007
            if (outcome := _compile_text(command, compiler, source, goal, in_full=in_full)).succeeded:
                break
    first = next((line for line in errors.splitlines() if "error" in line), errors.partition("\n")[0])
    # Tools take any line with "error:" for a failure.
    said = first.replace("error: ", "")
    warning = f"warning: the emulator builds this file without {lost}. Respell this to get them back: {said}\n"
    return Outcome(outcome.succeeded, warning.encode("latin-1") + outcome.diagnostics)


def _with_host_branches(command: Command, compiler: HostCompiler, reading: list[str], text: str) -> tuple[str, str]:
    """Returns the text to compile, and warnings."""
    macros = command.architecture.macros_hidden_from_host()
    for_host = [flag for flag in reading if flag.partition("=")[0] not in {f"-D{macro}" for macro in macros}]
    if for_host == reading or not host_branches.may_differ(text, macros):
        return text, ""
    keep_dependencies = ["-MF", os.devnull] if {"-MD", "-MMD"} & set(reading) else []
    preprocessed = compiler.run(["-E", *for_host, *keep_dependencies])
    if preprocessed.returncode:
        said = next((line for line in _decoded(preprocessed.stderr).splitlines() if "error" in line), "")
        return text, f"warning: host code takes the device's branches, since its own do not preprocess: {said}\n"
    return host_branches.merge(text, _decoded(preprocessed.stdout), macros)


def _decoded(output: bytes) -> str:
    """Latin-1 carries every byte through unchanged, whatever the file's encoding."""
    return output.decode("latin-1")


def _code_flags(command: Command, compiler: HostCompiler) -> list[str]:
    # The emulator's headers need C++17, which accepts nearly all older code.
    old_standards = tuple(f"-std={dialect}++{year}" for dialect in ("c", "gnu") for year in ("03", "11", "14"))
    own = [flag for flag in command.compiler_flags if flag not in old_standards]
    shifts = [] if command.architecture.is_amd else ["-fsanitize=shift-exponent"]  # AMD's wrap, as the host's do.
    return [*compiler.default_flags(), *own, *compiler.required_flags(), *shifts]


def _preprocessing(command: Command, compiler: HostCompiler, source: Source) -> list[str]:
    macros = command.architecture.runtime_macros()
    implicit = []
    if source.language == "gpu":
        macros |= command.architecture.device_macros()
        implicit = ["-include", str(INCLUDE_FOLDER / "cuda_runtime.h")]
    own = command.preprocessor_flags
    redefined = {flag[2:].partition("=")[0] for flag in own if flag.startswith("-D")}
    definitions = [f"-D{name}={value}" for name, value in macros.items() if name not in redefined]
    if source.language == "c":
        flags = ["-fPIC", *(flag for flag in command.compiler_flags if "++" not in flag), "-x", "c"]
    else:
        flags = [*_code_flags(command, compiler), "-x", "c++"]
    # Our folder comes first, so that it hides a real toolkit on the user's include path.
    return [f"-I{INCLUDE_FOLDER}", *definitions, *implicit, *own, *flags, source.path]


def _dependency_defaults(command: Command, source: Source) -> list[str]:
    """Returns the -MF and -MQ flags that -MD would imply, had the preprocessor been told the final output."""
    given = {flag[:4] if flag == "-MMD" else flag[:3] for flag in command.preprocessor_flags}
    if not given & {"-MD", "-MMD"}:
        return []
    product = _product(command, source)
    file = [] if "-MF" in given else ["-MF", str(Path(product).with_suffix(".d"))]
    return file if given & {"-MT", "-MQ"} else [*file, "-MQ", product]


def _run(compiler: HostCompiler, arguments: list[str], text: bytes | None = None) -> Outcome:
    result = compiler.run(arguments, text)
    return Outcome(result.returncode == 0, result.stdout + result.stderr)


def _show(outcome: Outcome) -> bool:
    sys.stderr.buffer.write(outcome.diagnostics)
    sys.stderr.buffer.flush()
    return outcome.succeeded
