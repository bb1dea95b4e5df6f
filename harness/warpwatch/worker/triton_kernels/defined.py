"""Whether this process has defined a Triton kernel. PyTorch imports Triton by itself, so that alone says nothing."""

_packages: set[str] = set()


def note_kernel(module: str) -> None:
    _packages.add(module.partition(".")[0])


def has_kernels() -> bool:
    return bool(_packages - {"torch", "triton"})
