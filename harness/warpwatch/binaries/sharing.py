"""Tells whether two builds of a library would stay separate if one process loaded both."""

from functools import cache
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

# pyelftools' name for binding 10, STB_GNU_UNIQUE.
_UNIQUE = "STB_LOOS"


def sharing_hazard(base: Path, head: Path, library: str) -> str:
    """Say why the loader would merge parts of the two builds even with RTLD_LOCAL, or return an empty string."""
    if base == head or not ((base / library).is_file() and (head / library).is_file()):
        return ""
    try:
        (base_needs, base_unique), (head_needs, head_unique) = _linkage(base / library), _linkage(head / library)
    except ELFError:
        return f"{library} is not an ELF library"
    # What lies beside the products counts too: a dependency may be found in the build's source tree.
    own = {path.name for folder in (base, head) for path in folder.parent.rglob("*.so*")}
    if shared := sorted(own & (base_needs | head_needs)):
        return f"both builds would load one {shared[0]}"
    if shared := sorted(base_unique & head_unique):
        return f"both builds would share the unique symbol {shared[0]}"
    return ""


@cache
def _linkage(path: Path) -> tuple[frozenset[str], frozenset[str]]:
    """List the libraries that a file needs, and the GNU unique symbols that it defines."""
    needs: set[str] = set()
    unique: set[str] = set()
    with path.open("rb") as file:
        for section in ELFFile(file).iter_sections():
            if isinstance(section, DynamicSection):
                needs.update(getattr(tag, "needed", "") for tag in section.iter_tags("DT_NEEDED"))
            elif isinstance(section, SymbolTableSection) and section.name == ".dynsym":
                unique.update(symbol.name for symbol in section.iter_symbols() if symbol["st_info"]["bind"] == _UNIQUE)
    return frozenset(needs), frozenset(unique)
