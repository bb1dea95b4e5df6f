"""The GPUs that the emulator imitates, and the macros by which source code recognises each."""

from dataclasses import dataclass

KIB = 1024
NEWEST_HIP = (7, 2)


@dataclass(frozen=True)
class Architecture:
    name: str
    warp_size: int
    major: int
    minor: int
    shared_bytes: int  # what a block gets without asking
    shared_bytes_opt_in: int  # the most that cudaFuncSetAttribute can grant
    hip: tuple[int, int] = NEWEST_HIP  # the release whose language an AMD architecture takes

    @property
    def is_amd(self) -> bool:
        return self.name.startswith("gfx")

    def runtime_macros(self) -> dict[str, object]:
        """Returns the macros that every source file sees, including files with only host code."""
        macros: dict[str, object] = {
            "__WARPWATCH_EMULATOR__": 1,
            "WARPWATCH_EMULATED_NAME": f'"{self.name}"',
            "WARPWATCH_EMULATED_AMD": int(self.is_amd),
            "WARPWATCH_EMULATED_WARP_SIZE": self.warp_size,
            "WARPWATCH_EMULATED_MAJOR": self.major,
            "WARPWATCH_EMULATED_MINOR": self.minor,
            "WARPWATCH_EMULATED_SHARED": self.shared_bytes,
            "WARPWATCH_EMULATED_SHARED_OPT_IN": self.shared_bytes_opt_in,
        }
        if self.is_amd:
            macros |= {"__HIP_PLATFORM_AMD__": 1, "HIP_VERSION_MAJOR": self.hip[0], "HIP_VERSION_MINOR": self.hip[1]}
            macros |= {"__HIP_PLATFORM_HCC__": 1} if self.hip < (6, 0) else {}
        return macros

    def device_macros(self) -> dict[str, object]:
        """Returns the macros that the vendor's compiler defines while it compiles device code."""
        if not self.is_amd:
            return {
                "__CUDACC__": 1,
                "__NVCC__": 1,
                "__CUDACC_VER_MAJOR__": 12,
                "__CUDACC_VER_MINOR__": 8,
                "__CUDA_ARCH__": self.major * 100 + self.minor * 10,
                "__CUDA_ARCH_LIST__": self.major * 100 + self.minor * 10,
            }
        width_macros = ("__AMDGCN_WAVEFRONT_SIZE", "__AMDGCN_WAVEFRONT_SIZE__") if self.hip < (7, 2) else ()
        return {
            "__HIPCC__": 1,
            "__HIP__": 1,
            "__HIP_DEVICE_COMPILE__": 1,
            "__AMDGCN__": 1,
            "__AMDGPU__": 1,
            f"__{self.name}__": 1,
            f"__GFX{self.major}__": 1,
            **dict.fromkeys(width_macros, self.warp_size),
        }

    def macros_hidden_from_host(self) -> list[str]:
        """Returns those of the device's macros that the vendor's compiler leaves out when it compiles host code."""
        if not self.is_amd:
            return ["__CUDA_ARCH__"]
        return ["__HIP_DEVICE_COMPILE__", "__AMDGCN__", "__AMDGPU__", f"__{self.name}__", f"__GFX{self.major}__"]


def _nvidia(capability: int, opt_in_kib: int) -> Architecture:
    return Architecture(f"sm_{capability}", 32, capability // 10, capability % 10, 48 * KIB, opt_in_kib * KIB)


def _amd(target: str) -> Architecture:
    major, minor, shared = int(target[:-2]), int(target[-2]), _AMD_SHARED_KIB.get(target, 64) * KIB
    return Architecture(f"gfx{target}", 64 if major == 9 else 32, major, minor, shared, shared)


_OPT_IN_KIB = {70: 96, 72: 96, 75: 64, 80: 163, 86: 99, 87: 163, 89: 99, 90: 227}
_OPT_IN_KIB |= {100: 227, 103: 227, 110: 227, 120: 99, 121: 99}
_AMD_SHARED_KIB = {"950": 160}
_AMD_TARGETS = ("906", "908", "90a", "942", "950", "1030", "1100", "1101", "1200", "1201")
ARCHITECTURES = {one.name: one for one in (*map(_nvidia, _OPT_IN_KIB, _OPT_IN_KIB.values()), *map(_amd, _AMD_TARGETS))}
