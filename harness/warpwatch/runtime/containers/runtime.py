"""The runtime of a cell that has an image: each command gets a container of its own."""

import os
import selectors
import time
from collections.abc import Callable
from dataclasses import replace

from warpwatch.errors import CellUnavailableError
from warpwatch.runtime.commands import Command, Completed, Process, Runtime
from warpwatch.runtime.containers.images import ReadyImage, ensure_image
from warpwatch.runtime.containers.ownership import Lease, clear_leftovers
from warpwatch.runtime.containers.process import ContainerProcess
from warpwatch.runtime.containers.request import container_request
from warpwatch.runtime.image import Image
from warpwatch.runtime.logs import BoundedLog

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
        process = self._start(command, stdin=False)
        try:
            output, in_time = _read_to_the_end(process, time.monotonic() + timeout)
        except BaseException:
            process.stop()
            raise
        ended = replace(process.stop(grace=5.0 if in_time else 0.0), output=output)
        late = f"it ran for more than {timeout:g} s (warpwatch.build_timeout)"
        return ended if in_time else replace(ended, stopped_by=late, timed_out=True)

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


def _read_to_the_end(process: Process, deadline: float) -> tuple[str, bool]:
    log = BoundedLog()
    with selectors.DefaultSelector() as streams:
        for stream in (process.stdout, process.stderr):
            streams.register(stream, selectors.EVENT_READ)
        while streams.get_map() and (left := deadline - time.monotonic()) > 0:
            for ready, _ in streams.select(min(left, 3600)):
                if data := os.read(ready.fd, 1 << 16):
                    log.add(data)
                else:
                    streams.unregister(ready.fd)
        return log.text(), not streams.get_map()
