"""The runtime of a cell that has an image: each command gets a container of its own."""

from collections.abc import Callable

from warpwatch.errors import CellUnavailableError
from warpwatch.runtime.commands import Command, Completed, Process, Runtime, run_to_the_end
from warpwatch.runtime.containers.images import ReadyImage, ensure_image
from warpwatch.runtime.containers.ownership import Lease, clear_leftovers
from warpwatch.runtime.containers.process import ContainerProcess
from warpwatch.runtime.containers.request import container_request
from warpwatch.runtime.image import Image

_GPU_FIXES = {
    "nvidia": "Install the NVIDIA Container Toolkit, then run `sudo nvidia-ctk runtime configure --runtime=docker` and "
    "restart Docker, or for Podman `sudo nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml`.",
    "amd": "Check that the amdgpu driver is loaded on the engine's host, so that /dev/kfd and /dev/dri exist.",
}


def open_runtime(image: Image, progress: Callable[[str], None]) -> Runtime:
    """Reach the engine, clear what a killed run left in it, and pull or build the image if it is missing."""
    lease = Lease()
    if cleared := clear_leftovers(lease.engine):
        progress(f"Removed {cleared} container(s) that a killed run left behind")
    return ContainerRuntime(lease, image, ensure_image(lease, image, progress))


class ContainerRuntime:
    def __init__(self, lease: Lease, settings: Image, ready: ReadyImage) -> None:
        self._lease, self._settings, self._ready = lease, settings, ready
        self.python = settings.python
        self.image = ready.digest

    def run(self, command: Command, timeout: float) -> Completed:
        return run_to_the_end(self._start(command, stdin=False), timeout)

    def spawn(self, command: Command) -> Process:
        return self._start(command, stdin=True)

    def _start(self, command: Command, stdin: bool) -> ContainerProcess:
        engine = self._lease.engine
        request = container_request(engine, self._settings, self._ready, command, stdin)
        try:
            with engine.asking_to("start a container"):
                return ContainerProcess(self._lease, request)
        except CellUnavailableError as error:
            self._lease.check()
            if command.gpu:
                raise CellUnavailableError(f"{str(error).rstrip('.')}. {_GPU_FIXES[command.gpu.vendor]}") from error
            raise
