import json
import os
import pickle
import re
import shutil
import struct
import subprocess
import sysconfig
import zlib
from dataclasses import asdict
from functools import cache
from pathlib import Path

import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from warpwatch.binaries import Binaries, read_binaries
from warpwatch.binaries.elf import Elf
from warpwatch.binaries.names import demangle
from warpwatch.metrics import METRICS

HIDDEN, INTERNAL, SPILLING = "(anonymous namespace)::hidden<32>(float*)", "internal(float*)", "spilling"
COMPILERS = {
    "nvcc": ["-O3", "-gencode=arch=compute_90a,code=sm_90a", "-Xcompiler=-fPIC", "-Xptxas=-v"],
    "hipcc": ["-O3", "--offload-arch=gfx90a", "-fPIC"],
}
both_vendors = pytest.mark.parametrize("compiler", COMPILERS)


def cached(binaries):
    """The binaries as a cached build gives them back."""
    return TypeAdapter(Binaries).validate_json(json.dumps(asdict(binaries)))


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Compile the specimen in a new folder, once for each set of arguments; gives the products' folder and the log."""

    @cache
    def compile_in_a_new_folder(compiler, *flags, place="first", kind="-shared"):
        if not shutil.which(compiler):
            pytest.skip(f"{compiler} is not installed")
        root = tmp_path_factory.mktemp(place)
        source = shutil.copy(Path(__file__).with_name("specimen.cu"), root)
        (root / "out").mkdir()
        argv = [compiler, *COMPILERS[compiler], *flags, kind, source, "-o", root / "out/product"]
        done = subprocess.run(argv, env={**os.environ, "HIP_PLATFORM": "amd"}, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return root / "out", done.stderr

    return compile_in_a_new_folder


def kernels_in(folder):
    binaries = read_binaries(folder)
    assert binaries.notes == ()
    return {kernel.name: kernel for kernel in binaries.kernels}


def read_alone(folder, data):
    (folder / "product").write_bytes(data)
    return read_binaries(folder)


def section_of(folder, name):
    return Elf((folder / "product").read_bytes()).named(name).data


def test_nvidia_metrics_are_those_of_ptxas(build):
    folder, log = build("nvcc")
    kernels = kernels_in(folder)
    pattern = (
        r"entry function '(\w+)'.*?(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes.*?Used (\d+) reg"
    )
    reported = re.findall(pattern, log, re.DOTALL)
    assert set(kernels) == {HIDDEN, INTERNAL, SPILLING} and len(reported) == 3
    for name, frame, stored, loaded, registers in reported:
        metrics = kernels[demangle([name])[name]].metrics
        assert (metrics["registers"], metrics["scratch"]) == (int(registers), int(frame))
        assert metrics["spills"] * 4 == int(stored) + int(loaded)  # the specimen spills single floats
    assert kernels[SPILLING].metrics["spills"] > 0


def test_nvidia_metrics_are_those_of_cuobjdump(build):
    wheel = Path(sysconfig.get_path("purelib"), "nvidia/cu13/bin")
    cuobjdump = shutil.which("cuobjdump") or shutil.which("cuobjdump", path=wheel)
    if not cuobjdump:
        pytest.skip("cuobjdump is not installed: pip install nvidia-cuda-cuobjdump")
    folder, _ = build("nvcc")
    listing = subprocess.check_output([cuobjdump, "-res-usage", folder / "product"], text=True)
    reported = re.findall(r"Function (\w+):\s+REG:(\d+) STACK:(\d+) SHARED:(\d+)", listing)
    assert {demangle([name])[name]: [int(number) for number in numbers] for name, *numbers in reported} == {
        name: [kernel.metrics[metric] for metric in ("registers", "scratch", "shared_memory")]
        for name, kernel in kernels_in(folder).items()
    }


def test_amd_metrics_are_those_of_the_assembly(build):
    assembly = (build("hipcc", "--cuda-device-only", kind="-S")[0] / "product").read_text()
    kernels = kernels_in(build("hipcc")[0])
    assert set(kernels) == {HIDDEN, INTERNAL, SPILLING}
    assert kernels[HIDDEN].metrics["shared_memory"] == 32 * 4
    summary = assembly.partition("\nspilling:")[2]
    labels = {"registers": "TotalNumVgprs", "scalar_registers": "NumSgprs", "scratch": "ScratchSize"}
    labels["wave_occupancy"] = "Occupancy"
    for metric, label in labels.items():
        assert kernels[SPILLING].metrics[metric] == int(re.search(rf"{label}: (\d+)", summary)[1])
    assert kernels[SPILLING].metrics["spills"] > 0 == kernels[INTERNAL].metrics["spills"]
    assert set(kernels[SPILLING].metrics) == {name for name, metric in METRICS.items() if metric.origin == "binary"}


@both_vendors
def test_two_builds_of_one_source_in_different_folders_are_the_same(build, compiler):
    first, second = (read_binaries(build(compiler, **place)[0]) for place in ({}, {"place": "a-longer-name"}))
    assert first == second == cached(first) == pickle.loads(pickle.dumps(first))


@both_vendors
@pytest.mark.parametrize(
    ("edit", "changed_kernels", "device_changes"),
    [
        ("-DLONGER", {INTERNAL}, True),
        ("-DCALLEE_TERM=2", {HIDDEN}, True),
        ("-DWEIGHT=5", set(), True),
        ("-DTHREADS=16", set(), False),
    ],
)
def test_an_edit_shows_in_its_own_kernel_alone_and_always_in_the_content(
    build, compiler, edit, changed_kernels, device_changes
):
    before, after = read_binaries(build(compiler)[0]), read_binaries(build(compiler, edit)[0])
    pairs = zip(before.kernels, after.kernels, strict=True)
    assert {old.name for old, new in pairs if old.code_hash != new.code_hash} == changed_kernels
    assert (before.device_hash != after.device_hash) == device_changes
    assert before.content_hash != after.content_hash


@pytest.mark.parametrize("mode", ["speed", "size"], ids=["lz4", "zstd"])
def test_compressed_fatbins(build, mode):
    folder, _ = build("nvcc", "-Xfatbin=-compress-all", f"--compress-mode={mode}", kind="-fatbin")
    assert (folder / "product").stat().st_size < len(section_of(build("nvcc")[0], b".nv_fatbin")) * 0.6
    assert kernels_in(folder) == kernels_in(build("nvcc")[0])


def test_a_code_object_that_was_linked_from_parts(build, tmp_path):
    """Clang 21 and 22 link -fgpu-rdc code so. Each part describes its own kernels."""
    clang = shutil.which("clang") or next(Path("/usr/bin").glob("clang-[0-9][0-9]"), None)
    if not clang:
        pytest.skip("clang is not installed")
    first = build("hipcc", "--cuda-device-only", kind="-S")[0] / "product"
    second = tmp_path / "second.s"
    renamed = re.sub(r"\b(_Z\w+|spilling|weight\w*|__hip_cuid\w*)", r"other_\1", first.read_text())
    second.write_text(renamed)
    (out := tmp_path / "out").mkdir()
    target = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-x", "assembler"]
    subprocess.run([clang, *target, first, second, "-o", out / "product"], check=True)
    kernels = kernels_in(out)
    assert len(kernels) == 6 and kernels["other_spilling"].metrics == kernels[SPILLING].metrics


def test_blackwell(build):
    targets = (f"-gencode=arch=compute_{arch},code=sm_{arch}" for arch in ("100a", "120f"))
    folder, log = build("nvcc", *targets, "-Xfatbin=-compress-all", kind="-fatbin")
    kernels = kernels_in(folder)
    reported = re.findall(r"function 'spilling' for '(sm_\d+).*?Used (\d+) reg", log, re.DOTALL)
    assert sorted(arch for arch, _ in reported) == ["sm_100", "sm_120", "sm_90"]
    assert all(kernels[f"spilling [{arch}]"].metrics["registers"] == int(count) for arch, count in reported)


def compressed(bundle, version, codec):
    packed = zlib.compress(bundle) if codec == "zlib" else pyarrow.compress(bundle, "zstd", asbytes=True)
    sizes = {
        1: struct.pack("<I", len(bundle)),
        2: struct.pack("<II", 24 + len(packed), len(bundle)),
        3: struct.pack("<QQ", 32 + len(packed), len(bundle)),
    }
    return b"CCOB" + struct.pack("<HH", version, codec == "zstd") + sizes[version] + bytes(8) + packed


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("codec", ["zlib", "zstd"])
def test_compressed_bundles(build, tmp_path, version, codec):
    folder, _ = build("hipcc")
    bundle = compressed(section_of(folder, b".hip_fatbin"), version, codec)
    read = read_alone(tmp_path, (bundle + bytes(100)) * 2)
    assert (read.kernels, read.notes) == (read_binaries(folder).kernels, ())


@both_vendors
def test_objects_and_archives_and_copies_count_once(build, compiler, tmp_path):
    library = build(compiler)[0]
    subprocess.run(["ar", "rcsU", tmp_path / "lib.a", build(compiler, kind="-c")[0] / "product"], check=True)
    assert kernels_in(tmp_path) == kernels_in(library)
    shutil.copy(library / "product", tmp_path)
    assert kernels_in(tmp_path) == kernels_in(library)
    shutil.copy(build(compiler, "-DLONGER")[0] / "product", tmp_path / "second")
    assert set(kernels_in(tmp_path)) == {HIDDEN, INTERNAL, INTERNAL + " #2", SPILLING}


def test_several_architectures_are_told_apart(build, tmp_path):
    for compiler in COMPILERS:
        shutil.copy(build(compiler)[0] / "product", tmp_path / compiler)
    assert {"spilling [sm_90]", "spilling [gfx90a]"} < set(kernels_in(tmp_path))


@pytest.mark.parametrize("kind", ["-shared", "-c", "-pie"])
def test_host_code_and_other_files(tmp_path, kind):
    def content(place, source, notes="same"):
        out = tmp_path / place / "out"
        out.mkdir(parents=True)
        (out / "notes.txt").write_text(notes)
        file = out.parent / "main.cpp"
        file.write_text(f'extern "C" int puts(const char*), atoi(const char*); int main() {{ {source}; }}')
        subprocess.run(["g++", "-O2", "-g", "-fPIC", kind, file, "-o", out / "product"], check=True)
        binaries = read_binaries(out, built_in=[out.parent])
        assert (binaries.kernels, binaries.device_hash, binaries.notes) == ((), "", ())
        return binaries.content_hash

    same = {content("a", "return puts(__FILE__)"), content("b", "\n\nreturn puts(__FILE__) /* a comment */")}
    others = {content("c", "return atoi(__FILE__)"), content("d", 'return puts("d")'), content("e", 'return puts("e")')}
    assert len(same) == 1 and len(same | others | {content("f", "return puts(__FILE__)", "edited")}) == 5


def test_files_that_cannot_be_opened_as_files_do_not_hang(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "up").symlink_to(".")
    assert read_binaries(tmp_path).kernels == ()


@pytest.mark.parametrize(
    ("mangled", "readable"),
    [
        ("_Z4gemmIDF16_DF16bEvPT_PT0_", "gemm<_Float16, __bf16>(_Float16*, __bf16*)"),
        ("_ZN2v133_GLOBAL__N__f0c1b258_4_k_cu_table1kEPf", "v1::(anonymous namespace)::k(float*)"),
        ("__nv_static_22__f0c1b258_4_k_cu_table__Z1kPf", "k(float*)"),
        ("_ZL1kPf.intern.9a0c1b2587654321", "k(float*)"),
        ("_Z7PDF16_kPf", "PDF16_k(float*)"),
        ("_Z1100" + "k" * 1100 + "Pf", "k" * 1100 + "(float*)"),
        ("f", "f"),
        ("_Znot a name", "_Znot a name"),
    ],
    ids=lambda text: text[:30],
)
def test_demangling(mangled, readable):
    assert demangle([mangled]) == {mangled: readable}


@pytest.fixture(scope="module")
def specimens(build):
    bundle = section_of(build("hipcc")[0], b".hip_fatbin").rstrip(b"\0") + bytes(64)
    folders = [
        build("nvcc", kind="-c")[0],
        build("hipcc")[0],
        build("nvcc", "-Xfatbin=-compress-all", "--compress-mode=speed", kind="-fatbin")[0],
    ]
    files = [(folder / "product").read_bytes() for folder in folders]
    archive = b"!<arch>\n" + b"k.o/".ljust(48) + (b"%d" % len(files[0])).ljust(10) + b"`\n" + files[0]
    return [*files, archive, compressed(bundle, 2, "zstd")]


@settings(max_examples=150)
@given(st.data())
def test_a_truncated_file_is_noted(specimens, tmp_path_factory, data):
    whole = data.draw(st.sampled_from(specimens))
    read = read_alone(tmp_path_factory.mktemp("cut"), whole[: data.draw(st.integers(9, len(whole) - 1))])
    assert len(read.notes) == 1 and read.notes[0].startswith("product: not all of it could be read")


@settings(max_examples=150)
@given(st.data(), st.randoms(use_true_random=False))
def test_a_damaged_file_is_read_or_noted(specimens, tmp_path_factory, data, random):
    damaged = bytearray(data.draw(st.sampled_from(specimens)))
    for _ in range(random.choice([1, 10, 100])):
        damaged[random.randrange(24, len(damaged))] = random.choice([0, 1, 0x7F, 0xFF])
    read = read_alone(tmp_path_factory.mktemp("damaged"), damaged)
    assert cached(read) == read


def test_line_tables_do_not_count(build):
    flags = ("-lineinfo", "-gencode=arch=compute_120,code=sm_120")
    first, second = (build("nvcc", *flags, place=place, kind="-fatbin")[0] for place in ("first", "a-longer-name"))
    assert read_binaries(first) == read_binaries(second)
