"""Counts with rocprofv3. Each set of counters fits one pass, since every further pass runs the whole process again."""

from collections.abc import Iterator
from pathlib import Path

from warpwatch.formats.model import ProfiledLaunch
from warpwatch.formats.parsing.source import read_source
from warpwatch.formats.readers.rocprof import read_counters
from warpwatch.measure.counters.profiler import Formulas, Profiler, vendor_names
from warpwatch.worker.counting import FIRST_MARK, MARK
from warpwatch.worker.protocol import Settings

# A pass has room for 8 counters of the block SQ, 2 of TA, and 4 each of TCP, TCC and GL2C.
_EVERYWHERE: Formulas = {
    "warps": {"SQ_WAVES": 1},
    "instructions": {"SQ_INSTS_VALU": 1},
    "shared_requests": {"SQ_INSTS_LDS": 1},
}
_RDNA: Formulas = {
    **_EVERYWHERE,
    "shared_wavefronts": {"SQC_LDS_IDX_ACTIVE": 1},
    "bank_conflicts": {"SQC_LDS_BANK_CONFLICT": 1},
    "l2_bytes": {"GL2C_HIT_sum": 128, "GL2C_MISS_sum": 128},
    "dram_bytes": {"GL2C_MISS_sum": 128},
}
_GCN: Formulas = {
    **_EVERYWHERE,
    "bank_conflicts": {"SQ_LDS_BANK_CONFLICT": 1},
    "global_requests": {"TA_FLAT_READ_WAVEFRONTS_sum": 1, "TA_FLAT_WRITE_WAVEFRONTS_sum": 1},
    "l2_bytes": {"TCC_HIT_sum": 64, "TCC_MISS_sum": 64},
    "dram_bytes": {"TCC_MISS_sum": 64},
}


def _cdna(line: int, memory: str) -> Formulas:
    """`line` is the bytes in a line of the first cache, and `memory` is what lies behind the L2."""
    return {
        # AMD divides these two to get the lanes that are in use.
        "instructions": {"SQ_ACTIVE_INST_VALU": 1},
        "lane_instructions": {"SQ_THREAD_CYCLES_VALU": 1},
        "fp64_instructions": {f"SQ_INSTS_VALU_{kind}_F64": 1 for kind in ("ADD", "MUL", "FMA")},
        "shared_requests": {"SQ_INSTS_LDS": 1},
        "shared_wavefronts": {"SQ_LDS_IDX_ACTIVE": 1},
        "bank_conflicts": {"SQ_LDS_BANK_CONFLICT": 1},
        "global_requests": {"TA_TOTAL_WAVEFRONTS_sum": 1, "TA_FLAT_ATOMIC_WAVEFRONTS_sum": -1},
        "global_sectors": {"TCP_TOTAL_CACHE_ACCESSES_sum": line / 32},
        "atomic_requests": {"TA_FLAT_ATOMIC_WAVEFRONTS_sum": 1},
        "atomic_sectors": {"TCC_ATOMIC_sum": 1},
        "l2_bytes": {"TCP_TCC_READ_REQ_sum": line, "TCP_TCC_WRITE_REQ_sum": 64},
        "dram_bytes": {f"TCC_{memory}_RDREQ_sum": line, f"TCC_{memory}_WRREQ_sum": 64},
    }


_BY_PREFIX = {
    "gfx90a": _cdna(64, "EA"),
    **dict.fromkeys(("gfx94", "gfx95"), _cdna(128, "EA0")),
    "gfx9": _GCN,
    **dict.fromkeys(("gfx10", "gfx11"), _RDNA),
}


def _formulas(settings: Settings) -> Formulas:
    return next((formulas for start, formulas in _BY_PREFIX.items() if settings.arch.startswith(start)), _EVERYWHERE)


def _arguments(settings: Settings, folder: Path) -> list[str]:
    # ROCm 6.2 takes counters only from a file.
    (wanted := folder / "counters.txt").write_text(f"pmc: {' '.join(vendor_names(_formulas(settings)))}\n")
    return [
        *("rocprofv3", "--input", str(wanted), "--mangled-kernels"),
        *("--output-format", "csv", "--output-directory", str(folder), "--"),
    ]


def _read(folder: Path) -> Iterator[tuple[int, ProfiledLaunch]]:
    # It writes a file for each process, in folders whose names differ from release to release.
    for path in sorted(folder.rglob("*counter_collection.csv")):
        number = -1
        for launch in read_counters(read_source(path)):
            if launch.kernel == MARK:
                number = launch.threads - FIRST_MARK
            elif number >= 0:
                yield number, launch


ROCPROF = Profiler(
    name="rocprofv3",
    how_to_install="Install the package rocprofiler-sdk, of ROCm 6.2 or later,",
    arguments=_arguments,
    read=_read,
    formulas=_formulas,
)
