"""The machine's own C++ compiler, and the flags that make it behave like a GPU's."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from warpwatch.errors import UsageError

INCLUDE_FOLDER = Path(__file__).parent / "include"


def compiler_words(setting: str) -> list[str]:
    """Splits a command such as `ccache g++`, but not a path that has a space in it."""
    return [setting] if Path(setting).exists() else setting.split()


@dataclass(frozen=True)
class HostCompiler:
    command: list[str]
    version: str

    @classmethod
    def find(cls, command: list[str]) -> "HostCompiler":
        try:
            answer = subprocess.run([*command, "--version"], capture_output=True, text=True, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise UsageError(
                f"cannot run the C++ compiler {' '.join(command)!r} ({error}). "
                "Install g++ or clang++, or name one with --host-compiler=."
            ) from error
        return cls(command, answer.stdout.partition("\n")[0])

    @property
    def is_clang(self) -> bool:
        return "clang" in self.version

    def default_flags(self) -> list[str]:
        """Returns the flags that come before the user's, which may therefore override them."""
        # Line tables let a fault name its source line; they leave out the folder so that builds are reproducible.
        flags = ["-std=gnu++17", "-O1", "-fPIC", "-g1", f"-fdebug-prefix-map={Path.cwd()}=."]
        return [*flags, "-fno-math-errno", "-ffp-contract=off"]

    def required_flags(self) -> list[str]:
        """Returns the flags that emulation depends on, which come after the user's so that they always apply."""
        flags = [
            "-fno-strict-aliasing",  # Kernels read floats as float4 all the time.
            "-fsanitize=alignment,float-cast-overflow",  # The emulator's runtime supplies the handlers.
            "-fstack-clash-protection",  # A large frame must not jump over a fiber's guard pages.
            "-fasynchronous-unwind-tables",
            "-Wno-unknown-pragmas",
            "-Wno-psabi",
            *("-Wno-dangling-else", "-Wno-empty-body", "-Wno-misleading-indentation"),  # Rewritten loops have these.
        ]
        if self.is_clang:
            return [*flags, "-Wno-unknown-warning-option", "-Wno-unused-command-line-argument", "-Wno-gnu-line-marker"]
        if os.uname().machine == "x86_64" and re.search(r"\) (1[2-9]|[2-9]\d)\.", self.version):
            flags.append("-fexcess-precision=16")  # Round _Float16 after each operation, not after the whole chain.
        # Unique symbols would be shared by two builds of a library in one process.
        return [*flags, "-fno-gnu-unique", "-flax-vector-conversions", "-Wno-attributes", "-ftrack-macro-expansion=0"]

    @staticmethod
    def is_stricter_than_clang(diagnostics: bytes) -> bool:
        """Whether g++'s only complaint is a member that hides a name which its class has used, as hipcc allows."""
        errors = [line for line in diagnostics.splitlines() if b": error: " in line]
        return bool(errors) and all(b"changes meaning" in line for line in errors)

    def run(self, arguments: list[str], text: bytes | None = None) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run([*self.command, *arguments], input=text, capture_output=True, check=False)
