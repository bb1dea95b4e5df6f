"""Counts with Nsight Compute."""

import re
from collections.abc import Iterator
from pathlib import Path

from warpwatch.formats.model import ProfiledLaunch
from warpwatch.formats.parsing.source import read_source
from warpwatch.formats.readers.nsight_compute import read_counters
from warpwatch.measure.counters.profiler import Formulas, Profiler, RefusedError, vendor_names
from warpwatch.worker.counting import RANGE
from warpwatch.worker.protocol import Settings

_LOG = "ncu.csv"
_FORBIDDEN = (
    "The driver lets only administrators read hardware counters (ERR_NVGPUCTRPERM). To allow them, put `options nvidia "
    "NVreg_RestrictProfilingToAdminUsers=0` in a file under /etc/modprobe.d on the host, and reboot. That serves a "
    "cell's container too. If Warpwatch itself runs in a container, as root, `--cap-add SYS_ADMIN` is enough."
)


def _sum(pattern: str, *parts: str) -> dict[str, float]:
    return {pattern.format(part) + ".sum": 1 for part in parts or [""]}


_REQUESTS, _SECTORS = "l1tex__t_requests_pipe_lsu_mem_{}", "l1tex__t_sectors_pipe_lsu_mem_{}"
_EXECUTED, _WAVEFRONTS = "smsp__inst_executed{}", "l1tex__data_pipe_lsu_wavefronts_mem_shared{}"
# Each of these is on every chip from Turing to Blackwell.
FORMULAS: Formulas = {
    "seconds": _sum("gpu__time_duration"),
    "warps": _sum("sm__warps_launched"),
    "instructions": _sum(_EXECUTED),
    "lane_instructions": _sum("smsp__thread_inst_executed_pred_on"),
    "fp64_instructions": _sum(_EXECUTED, "_pipe_fp64"),
    "special_instructions": _sum(_EXECUTED, "_pipe_xu"),
    "global_requests": _sum(_REQUESTS, "global_op_ld", "global_op_st"),
    "global_sectors": _sum(_SECTORS, "global_op_ld", "global_op_st"),
    "store_requests": _sum(_REQUESTS, "global_op_st"),
    "store_sectors": _sum(_SECTORS, "global_op_st"),
    "local_sectors": _sum(_SECTORS, "local_op_ld", "local_op_st"),
    "l2_bytes": _sum("l1tex__m_{}_bytes", "xbar2l1tex_read", "l1tex2xbar_write"),
    "dram_bytes": _sum("dram__bytes"),
    "shared_requests": _sum(_EXECUTED, "_op_shared_ld", "_op_ldsm", "_op_shared_st", "_op_shared_atom"),
    "shared_wavefronts": _sum(_WAVEFRONTS, "_op_ld", "_op_st", "_op_atom"),
    "shared_loads": _sum(_EXECUTED, "_op_shared_ld", "_op_ldsm"),
    "shared_load_wavefronts": _sum(_WAVEFRONTS, "_op_ld"),
    "bank_conflicts": _sum("l1tex__data_bank_conflicts_pipe_lsu_mem_shared"),
    "atomic_requests": _sum(_REQUESTS, "global_op_red", "global_op_atom"),
    "atomic_sectors": _sum(_SECTORS, "global_op_red", "global_op_atom"),
    "shared_atomics": _sum(_EXECUTED, "_op_shared_atom"),
    "warp_cycles": _sum("smsp__warps_active"),
    "barrier_cycles": _sum("smsp__warps_issue_stalled_barrier"),
    "memory_cycles": _sum("smsp__warps_issue_stalled_long_scoreboard"),
}


def _arguments(settings: Settings, folder: Path) -> list[str]:
    return [
        *("ncu", "--config-file", "off", "--profile-from-start", "off", "--nvtx"),
        *("--clock-control", "none", "--cache-control", "none" if settings.warm else "all"),
        *("--metrics", ",".join(vendor_names(FORMULAS)), "--disable-extra-suffixes"),
        *("--csv", "--page", "raw", "--print-units", "base", "--print-kernel-base", "mangled"),
        # A percent sign would start one of its macros.
        *("--log-file", str(folder / _LOG).replace("%", "%%")),
    ]


def _read(folder: Path) -> Iterator[tuple[int, ProfiledLaunch]]:
    log = folder / _LOG
    if not log.exists() or not log.stat().st_size:
        return
    source = read_source(log)
    if "ERR_NVGPUCTRPERM" in source.text:
        raise RefusedError(_FORBIDDEN)
    launches = read_counters(source, vendor_names(FORMULAS))
    if not launches and (error := re.search(r"==ERROR== (?!The application returned)(.*)", source.text)):
        raise RefusedError(f"ncu gave no hardware counters: {error[1].strip()}")
    for launch in launches:
        if number := re.search(rf"{RANGE}(\d+)", launch.ranges):
            yield int(number[1]), launch


NSIGHT_COMPUTE = Profiler(
    name="ncu",
    how_to_install="Install Nsight Compute, which comes with the CUDA Toolkit,",
    arguments=_arguments,
    read=_read,
    formulas=lambda _: FORMULAS,
)
