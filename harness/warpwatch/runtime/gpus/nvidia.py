"""NVIDIA's GPUs and their users, as nvidia-smi lists them."""

import csv
import re
import shutil
import subprocess
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from warpwatch.runtime.gpus.model import Gpu, select_visible

_CONTROL_DEVICE = Path("/dev/nvidiactl")
_PATIENCE = 30.0  # seconds; without persistence mode, eight GPUs take several to wake
_IDLE_MIB = 200  # an idle GPU reports a few MiB, and one CUDA context takes more than this


class _NoAnswerError(Exception):
    pass


def find(environ: Mapping[str, str]) -> list[Gpu]:
    try:
        return _visible(_installed(), environ)
    except _NoAnswerError:
        return []


def faults(environ: Mapping[str, str]) -> list[str]:
    if not shutil.which("nvidia-smi"):
        missing = "An NVIDIA driver is loaded, but nvidia-smi is not on the PATH. Install the driver's utilities."
        return [missing] if _CONTROL_DEVICE.exists() else []
    try:
        installed = _installed()
        hidden = len(installed) - len(_visible(installed, environ))
    except _NoAnswerError as error:
        return [f"nvidia-smi failed: {error}. Check the driver; after an upgrade, reboot."]
    return [f"CUDA_VISIBLE_DEVICES hides {hidden} NVIDIA GPU(s). Unset it to use them."] if hidden > 0 else []


def other_users(gpu: Gpu, ours: Collection[int]) -> str:
    try:
        processes = _rows(f"--id={gpu.uuid}", "--query-compute-apps=pid,process_name")
        if listed := [(int(row[0]), row[-1]) for row in processes if row[0].isdecimal()]:
            return ", ".join(f"process {pid} ({name})" for pid, name in listed if pid not in ours)
        # Inside a container the driver may list no process at all, yet their memory still shows.
        memory = _rows(f"--id={gpu.uuid}", "--query-gpu=memory.used")
    except _NoAnswerError:
        return ""
    used = memory[0][0] if memory else ""
    return f"a process that holds {used} MiB" if used.isdecimal() and int(used) > _IDLE_MIB else ""


def _installed() -> list[Gpu]:
    rows = _rows("--query-gpu=uuid,compute_cap,driver_version,name")
    gpus = []
    for index, row in enumerate(rows):
        if len(row) >= 4 and re.fullmatch(r"\d+\.\d+", row[1]):
            arch, model = "sm_" + row[1].replace(".", ""), ", ".join(row[3:])
            gpus.append(Gpu(vendor="nvidia", uuid=row[0], arch=arch, driver=row[2], model=model, index=index))
    return gpus


def _visible(installed: list[Gpu], environ: Mapping[str, str]) -> list[Gpu]:
    setting = environ.get("CUDA_VISIBLE_DEVICES")
    return select_visible(installed + _mig_slices(installed) if "MIG-" in (setting or "") else installed, setting)


def _mig_slices(installed: list[Gpu]) -> list[Gpu]:
    """Returns the MIG slices, each with its own model name, so that its times never join the whole card's history."""
    by_uuid = {gpu.uuid: gpu for gpu in installed}
    slices, card = [], None
    for profile, uuid in re.findall(r"^\s*(?:(MIG \S+)|GPU).*\(UUID: ([^)]+)\)", _ask("--list-gpus"), re.MULTILINE):
        if not profile:
            card = by_uuid.get(uuid)
        elif card:
            slices.append(replace(card, uuid=uuid, model=f"{card.model} {profile}"))
    return slices


def _rows(*arguments: str) -> list[list[str]]:
    lines = _ask(*arguments, "--format=csv,noheader,nounits").splitlines()
    return [row for row in csv.reader(lines, skipinitialspace=True) if row]


def _ask(*arguments: str) -> str:
    try:
        answer = subprocess.run(
            ["nvidia-smi", *arguments], capture_output=True, text=True, errors="replace", timeout=_PATIENCE, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise _NoAnswerError(error) from error
    if answer.returncode:
        words = (answer.stdout + answer.stderr).strip().partition("\n")[0].rstrip(".")
        raise _NoAnswerError(words or f"exit status {answer.returncode}")
    return answer.stdout
