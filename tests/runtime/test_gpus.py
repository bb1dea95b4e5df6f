"""Discovery against stand-ins: a script that answers as nvidia-smi does, and a folder laid out as KFD's sysfs."""

import os
import subprocess
import sys
import threading

import pytest

from warpwatch.errors import CellUnavailableError
from warpwatch.runtime.gpus import Gpu, find_gpus, gpu_faults, visibility
from warpwatch.runtime.gpus import amd as gpu_amd
from warpwatch.runtime.gpus.locks import hold_gpu, other_users

NVIDIA_SMI = """#!/bin/sh
case "$*" in
*query-gpu=uuid,compute_cap,driver_version,name*)
  echo "GPU-aaaa1111-0000, 8.0, 580.95.05, NVIDIA A100-SXM4-80GB"
  echo "GPU-aaaa2222-0000, 9.0, 580.95.05, NVIDIA H100 80GB HBM3";;
--list-gpus)
  echo "GPU 0: NVIDIA A100-SXM4-80GB (UUID: GPU-aaaa1111-0000)"
  echo "  MIG 1g.10gb     Device  0: (UUID: MIG-cccc-0000)"
  echo "GPU 1: NVIDIA H100 80GB HBM3 (UUID: GPU-aaaa2222-0000)";;
*query-compute-apps*) printf "$APPS";;
*query-gpu=memory.used*) echo "$USED";;
*) exit 2;;
esac
"""
ONE, TWO = (Gpu(vendor="nvidia", arch="sm_90", model="H100", uuid=f"GPU-{n}") for n in (1, 2))


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    for name in ("CUDA", "HIP", "ROCR"):
        monkeypatch.delenv(f"{name}_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("WARPWATCH_LOCKS", str(tmp_path))
    monkeypatch.setattr(gpu_amd, "ROOT", tmp_path)


@pytest.fixture
def nvidia(tmp_path):
    write(tmp_path / "bin/nvidia-smi", NVIDIA_SMI).chmod(0o755)


@pytest.fixture
def amd(tmp_path):
    nodes = tmp_path / "sys/class/kfd/kfd/topology/nodes"
    write(nodes / "0/properties", "cpu_cores_count 64\nsimd_count 0\ngfx_target_version 0\n")
    write(tmp_path / "dev/kfd")
    for node, version, simds, serial, minor in [(2, 90010, 416, 0xBEEF, 128), (3, 90402, 1216, 7, 129)]:
        facts = f"simd_count {simds}\nsimd_per_cu 4\ngfx_target_version {version}\nunique_id {serial}\n"
        write(nodes / f"{node}/properties", f"{facts}drm_render_minor {minor}\n")
        write(nodes / f"{node}/gpu_id", f"{1000 + node}\n")
        write(tmp_path / f"dev/dri/renderD{minor}")
    consumer = "simd_count 192\nsimd_per_cu 2\ngfx_target_version 110000\nlocation_id 768\ndrm_render_minor 130\n"
    write(nodes / "10/properties", consumer)
    write(tmp_path / "dev/dri/renderD130")
    write(tmp_path / "sys/class/drm/renderD129/device/product_name", "AMD Instinct MI300X\n")


def test_a_machine_without_gpus_has_none():
    assert find_gpus() == []


@pytest.mark.parametrize(
    ("setting", "archs"),
    [
        (None, ["sm_80", "sm_90"]),
        ("1,0", ["sm_90", "sm_80"]),
        ("", []),
        ("-1", []),
        ("0,7,1", ["sm_80"]),
        ("GPU-aaaa2", ["sm_90"]),
        ("GPU-aaaa", []),
    ],
)
def test_cuda_visible_devices(nvidia, monkeypatch, setting, archs):
    if setting is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", setting)
    assert [gpu.arch for gpu in find_gpus()] == archs
    assert bool(gpu_faults()) == (len(archs) < 2)


def test_a_mig_slice_is_a_model_of_its_own(nvidia, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-cccc-0000")
    (gpu,) = find_gpus()
    assert (gpu.arch, gpu.model) == ("sm_80", "NVIDIA A100-SXM4-80GB MIG 1g.10gb")
    assert visibility(gpu) == {"CUDA_VISIBLE_DEVICES": "MIG-cccc-0000"}


def test_a_broken_driver_is_explained(tmp_path):
    write(tmp_path / "bin/nvidia-smi", "#!/bin/sh\necho Driver/library version mismatch\nexit 18").chmod(0o755)
    assert find_gpus() == []
    assert "version mismatch" in gpu_faults()[0]


def test_amd_topology(amd):
    assert [(gpu.arch, gpu.model, gpu.uuid, gpu.render_node) for gpu in find_gpus()] == [
        ("gfx90a", "AMD gfx90a (104 CUs)", "GPU-000000000000beef", "/dev/dri/renderD128"),
        ("gfx942", "AMD Instinct MI300X (304 CUs)", "GPU-0000000000000007", "/dev/dri/renderD129"),
        ("gfx1100", "AMD gfx1100 (96 CUs)", "0000:03:00.0", "/dev/dri/renderD130"),
    ]


def test_hip_counts_within_what_rocr_leaves(amd, monkeypatch):
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "GPU-000000000000BEEF,2")
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "1")
    (gpu,) = find_gpus()
    assert gpu.arch == "gfx1100"
    for name, value in visibility(gpu).items():
        monkeypatch.setenv(name, value)
    assert find_gpus() == [gpu]


def test_an_amd_gpu_that_cannot_be_opened_is_explained_and_not_counted(amd, tmp_path):
    (tmp_path / "dev/dri/renderD128").unlink()
    assert [(gpu.arch, gpu.index) for gpu in find_gpus()] == [("gfx942", 0), ("gfx1100", 1)]
    assert "renderD128" in gpu_faults()[-1]


def test_features_name_the_same_chip(amd):
    assert ONE.runs("sm_90") and ONE.runs("sm_90a") and not ONE.runs("sm_80")
    assert find_gpus()[0].runs("gfx90a:xnack-") and not find_gpus()[0].runs("gfx908")


@pytest.mark.parametrize(
    ("apps", "used", "words"),
    [
        ("", "4", ""),
        ("", "[N/A]", ""),
        ("77, train.py\\n", "9000", "H100 is also in use by process 77 (train.py)"),
        ("[N/A], [Not Found]\\n", "9000", "H100 is also in use by a process that holds 9000 MiB"),
        (f"{os.getpid()}, python\\n", "600", ""),
    ],
    ids=["idle", "unknown", "listed", "hidden", "ourselves"],
)
def test_other_users_of_an_nvidia_gpu(nvidia, monkeypatch, apps, used, words):
    monkeypatch.setenv("APPS", apps)
    monkeypatch.setenv("USED", used)
    assert other_users(ONE) == words


def test_other_users_of_an_amd_gpu(amd, tmp_path):
    write(tmp_path / "sys/class/kfd/kfd/proc/77/vram_1002", "0\n")
    write(tmp_path / "sys/class/kfd/kfd/proc/77/vram_1003", "4096\n")
    idle, busy, _ = find_gpus()
    assert other_users(idle) == ""
    assert "process 77" in other_users(busy)


def test_holders_take_the_first_free_gpu_and_then_wait():
    waiting, got = threading.Event(), []

    def third():
        with hold_gpu([ONE, TWO], lambda message: waiting.set()) as gpu:
            got.append(gpu)

    thread = threading.Thread(target=third)
    with hold_gpu([ONE, TWO]) as first:
        with hold_gpu([ONE, TWO]) as second:
            thread.start()
            assert waiting.wait(30) and not got
        thread.join()
    assert (first, second, got) == (ONE, TWO, [TWO])


def test_a_lock_dies_with_its_holder_and_is_open_to_all_users(tmp_path):
    script = (
        f"from warpwatch.runtime.gpus.locks import Gpu, hold_gpu\nwith hold_gpu([{ONE!r}]): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], umask=0o077, **pipes) as holder:
        holder.stdout.readline()
        with hold_gpu([ONE], lambda message: holder.kill()):
            assert holder.wait(30) == -9
    assert next(tmp_path.glob("*.lock")).stat().st_mode & 0o444 == 0o444


def test_a_missing_lock_folder_names_the_setting(tmp_path, monkeypatch):
    monkeypatch.setenv("WARPWATCH_LOCKS", str(tmp_path / "absent"))
    with pytest.raises(CellUnavailableError, match="WARPWATCH_LOCKS"), hold_gpu([ONE]):
        pass
