"""The waves that an AMD kernel leaves room for, against the figure that the compiler prints."""

import random
import re
import shutil

import pytest

from support.projects import BUILD_KERNEL, Scratch, only, where
from warpwatch.binaries import read_binaries
from warpwatch.binaries.launched import read_launched
from warpwatch.emulator.architectures import ARCHITECTURES

WITH_ACCUMULATORS = ("gfx908", "gfx90a", "gfx942", "gfx950")
OTHERS = ("gfx900", "gfx1010", "gfx1102", "gfx1150", "gfx1151")
KERNEL = """
@lds{n} = internal addrspace(3) global [{lds} x i8] poison
define amdgpu_kernel void @k{n}() "amdgpu-flat-work-group-size"="{threads},{threads}" {attributes} {{
  call void asm sideeffect "", "v,{registers}"(ptr addrspace(3) @lds{n})
  ret void
}}
"""


def compiled(arch, kernels, features=""):
    """The code object, and each kernel's occupancy. Triton carries an LLVM that knows every architecture."""
    amd = pytest.importorskip("triton.backends.amd.compiler")
    if not hasattr(amd, "compile_amdgpu"):
        pytest.skip("this Triton does not compile LLVM's own language")
    source = 'target datalayout = "A5"\n' + "".join(KERNEL.format(n=n, **one) for n, one in enumerate(kernels))
    off = dict.fromkeys(
        ("enable_fp_fusion", "disable_optimization", "canonicalize_gep", "dump_ir", "enable_timing"), False
    )
    triple = amd.get_amd_codegen_target_triple(arch)
    assembly = amd.compile_amdgpu(source, triple, arch, features, flags=[], disabled_passes="", **off)
    printed = [int(waves) for waves in re.findall(r"; Occupancy: (\d+)", assembly)]
    return amd.assemble_amdgcn(assembly, arch, features), printed


def drawn(rng, arch):
    """A kernel that one resource limits, or several, with no more registers than its workgroup's size allows."""
    threads = rng.choice([32, 64, 128, 192, 256, 256, 320, 512, 1024])
    most = 256 if threads <= 256 else 56
    registers = [f"v{rng.randrange(rng.choice([16, most // 2, most]))}", f"s{rng.choice([8, 8, 74, 83, 90, 95])}"]
    registers += [f"a{rng.randrange(most)}"] * (arch in WITH_ACCUMULATORS and rng.random() < 0.3)
    lds = rng.choice([4, 4, rng.randrange(4, 16_384), rng.randrange(4, 65_536)])
    attributes = '"amdgpu-waves-per-eu"="1,2"' * (threads <= 128 and rng.random() < 0.2)
    clobbers = ",".join(f"~{{{name}}}" for name in registers)
    return {"threads": threads, "lds": lds, "registers": clobbers, "attributes": attributes}


@pytest.mark.parametrize("arch", [*(name for name, one in ARCHITECTURES.items() if one.is_amd), *OTHERS])
def test_occupancy_is_the_compiler_s(arch, tmp_path):
    for features in ("", "+cumode", "+wavefrontsize64") if len(arch) > len("gfx900") else ("",):
        rng = random.Random(arch + features)
        kernels = [drawn(rng, arch) for _ in range(40)]
        image, printed = compiled(arch, kernels, features)
        (tmp_path / "kernels.o").write_bytes(image)
        read = {kernel.name: kernel.metrics["wave_occupancy"] for kernel in read_binaries(tmp_path).kernels}
        assert len(set(printed)) > 3
        assert [(one, read[f"k{n}"]) for n, one in enumerate(kernels)] == list(zip(kernels, printed, strict=True))


def test_a_launch_s_own_shared_memory_counts():
    small, large = ({"threads": 256, "lds": lds, "registers": "~{v1}", "attributes": ""} for lds in (4, 20_000))
    (image, (alone,)), (_, (crowded,)) = compiled("gfx942", [small]), compiled("gfx942", [large])
    assert read_launched(image, "k", 19_996).metrics["wave_occupancy"] == crowded < alone


TILE = """
    #include <hip/hip_runtime.h>
    __global__ void __launch_bounds__(256) turn(float* x) {
        __shared__ float tile[FLOATS];
        tile[threadIdx.x] = x[threadIdx.x];
        __syncthreads();
        x[threadIdx.x] = tile[int(x[0])];
    }
"""


@pytest.mark.skipif(not shutil.which("hipcc"), reason="needs hipcc")
def test_less_room_for_waves_is_shown_and_named_and_fails_nothing(tmp_path):
    matrix = '[toolchains.rocm]\nbackend = "rocm"\narchs = ["gfx90a"]\n'
    project = Scratch(tmp_path, matrix=matrix, build_command=[BUILD_KERNEL])
    base, head = (project.commit({"k.cu": TILE.replace("FLOATS", floats)}) for floats in ("256", "8192"))
    row = only(project.json("compare", base, head)["verdicts"], metric="wave_occupancy")
    assert [row[key] for key in ("base_value", "head_value", "verdict", "gates")] == [8, 2, "worse", False]
    assert "wave occupancy 8 → 2" in project.cli("compare", base, head).stdout
    (told,) = project.json("explain", base, head)["binaries"]
    assert (told["cause"], told["ratio"]) == ("occupancy", None)
    assert told["sentence"].startswith("Not timed: `turn` leaves room for fewer waves; ")
    assert where(told["evidence"][:1], name="wave_occupancy", base=8, head=2)
    assert project.json("bisect", base, head, "--metric", "wave_occupancy")["commit"] == head
