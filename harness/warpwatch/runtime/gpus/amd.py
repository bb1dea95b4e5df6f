"""AMD's GPUs and their users, from the topology that the kernel's KFD driver keeps in sysfs."""

import os
import platform
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from warpwatch.runtime.gpus.model import Gpu, select_visible

ROOT = Path("/")
_KFD = "sys/class/kfd/kfd"


def find(environ: Mapping[str, str]) -> list[Gpu]:
    # ROCr numbers only the GPUs that it can open; HIP then chooses among those that ROCr leaves visible.
    usable = [replace(gpu, index=index) for index, gpu in enumerate(filter(_may_open, _installed()))]
    seen_by_hip = select_visible(usable, environ.get("ROCR_VISIBLE_DEVICES"))
    return select_visible(seen_by_hip, environ.get("HIP_VISIBLE_DEVICES", environ.get("CUDA_VISIBLE_DEVICES")))


def faults(environ: Mapping[str, str]) -> list[str]:
    installed = _installed()
    found = [
        f"{gpu.model} is installed, but you cannot open /dev/kfd and {gpu.render_node}. Join the groups that own them "
        "(sudo usermod -aG render,video $USER) and log in again; inside a container, pass both with --device."
        for gpu in installed
        if not _may_open(gpu)
    ]
    if hidden := len(installed) - len(found) - len(find(environ)):
        names = [name for name in ("ROCR", "HIP", "CUDA") if f"{name}_VISIBLE_DEVICES" in environ]
        variables = " or ".join(f"{name}_VISIBLE_DEVICES" for name in names)
        found.append(f"{variables} hides {hidden} AMD GPU(s). Unset it to use them.")
    return found


def other_users(gpu: Gpu, ours: Collection[int]) -> str:
    """Names the other processes with memory or a queue on this GPU. Opening it does not count, as HIP opens all."""
    users = []
    for process in _numbered(ROOT / _KFD / "proc"):
        queues = [_read(queue / "gpuid") for queue in _numbered(process / "queues")]
        holds_memory = _read(process / f"vram_{gpu.kfd_id}") not in ("", "0")
        if int(process.name) not in ours and (holds_memory or str(gpu.kfd_id) in queues):
            name = _read(ROOT / "proc" / process.name / "comm")
            users.append(f"process {process.name}" + (f" ({name})" if name else ""))
    return ", ".join(users)


def _installed() -> list[Gpu]:
    return [gpu for node in _numbered(ROOT / _KFD / "topology/nodes") if (gpu := _gpu_at(node))]


def _gpu_at(node: Path) -> Gpu | None:
    lines = (line.partition(" ") for line in _read(node / "properties").splitlines())
    facts = {name: int(value) for name, _, value in lines if value.isdecimal()}
    version = facts.get("gfx_target_version", 0)
    if not facts.get("simd_count") or not version:
        return None  # a CPU, or a GPU that this control group may not see
    arch = f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"
    render = f"renderD{facts.get('drm_render_minor', 0)}"
    product = _read(ROOT / "sys/class/drm" / render / "device/product_name") or f"AMD {arch}"
    units = facts["simd_count"] // max(facts.get("simd_per_cu", 1), 1)  # tells a partition from the whole card
    place, serial, kfd_id = facts.get("location_id", 0), facts.get("unique_id"), _read(node / "gpu_id")
    address = f"{facts.get('domain', 0):04x}:{place >> 8:02x}:{place >> 3 & 31:02x}.{place & 7}"
    return Gpu(
        vendor="amd",
        arch=arch,
        model=f"{product} ({units} CUs)",
        uuid=f"GPU-{serial:016x}" if serial else address,
        driver=_read(ROOT / "sys/module/amdgpu/version") or platform.release(),
        render_node=f"/dev/dri/{render}",
        kfd_id=int(kfd_id) if kfd_id.isdecimal() else 0,
    )


def _may_open(gpu: Gpu) -> bool:
    return all(os.access(ROOT / device.lstrip("/"), os.R_OK | os.W_OK) for device in ("/dev/kfd", gpu.render_node))


def _numbered(folder: Path) -> list[Path]:
    try:
        return sorted((path for path in folder.iterdir() if path.name.isdecimal()), key=lambda path: int(path.name))
    except OSError:
        return []


def _read(path: Path) -> str:
    """Returns the file's text, or "" if it cannot be read: sysfs files come and go with drivers and processes."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
