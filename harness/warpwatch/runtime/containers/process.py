"""One running container, with its streams on pipes like a local program's."""

import os
import signal
import socket
import struct
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, BinaryIO, cast

from docker.errors import APIError

from warpwatch.runtime.commands import Completed
from warpwatch.runtime.containers import ownership
from warpwatch.runtime.containers.ownership import Lease
from warpwatch.runtime.containers.request import OUT_OF_MEMORY

_FRAME = struct.Struct(">B3xI")  # the stream's number and the length of what follows
_EXIT_SECONDS = 60
_SIGNALLED = range(129, 128 + signal.NSIG)  # as a shell reports it


class ContainerProcess:
    def __init__(self, lease: Lease, request: Mapping[str, Any]) -> None:
        self._lease = lease
        self._memory: int = request["HostConfig"]["Memory"]
        self._stopping = threading.Lock()
        self._outcome: Completed | None = None
        self._is_freed = False
        api = lease.engine.api
        self._name = lease.create(request)
        try:
            # Attached before it starts, so that no byte is missed; with no keys that detach.
            streams = {"stdin": int(request["OpenStdin"]), "stdout": 1, "stderr": 1, "stream": 1, "detachKeys": ""}
            self._attachment: Any = api.attach_socket(self._name, streams)
            self._socket: socket.socket = getattr(self._attachment, "_sock", self._attachment)
            self._socket.settimeout(None)
            api.start(self._name)
        except BaseException:
            ownership.remove(self._name)
            raise
        (self.stdout, stdout_in), (self.stderr, stderr_in) = os.pipe(), os.pipe()
        self._pump = threading.Thread(target=self._copy_streams, args=(stdout_in, stderr_in), daemon=True)
        self._pump.start()

    def write(self, data: bytes) -> None:
        if not self._pump.is_alive():
            raise BrokenPipeError("the container has ended")
        self._socket.sendall(data)

    def stop(self, grace: float = 0.0) -> Completed:
        with self._stopping:
            if not self._is_freed:
                try:
                    self._outcome = self._end(grace)
                finally:
                    self._free()
            return self._outcome or Completed(-signal.SIGKILL, "")

    def _end(self, grace: float) -> Completed:
        self._shut(socket.SHUT_WR)
        self._pump.join(grace)
        engine = self._lease.engine
        try:
            with engine.asking_to("stop a container"):
                if self._pump.is_alive():
                    with suppress(APIError):  # it has just ended by itself
                        engine.api.kill(self._name)
                status = engine.api.wait(self._name, timeout=_EXIT_SECONDS)["StatusCode"]
                was_short_of_memory = engine.api.inspect_container(self._name)["State"].get("OOMKilled")
        finally:
            self._lease.check()  # a container that `stop_all` killed has neither crashed nor failed to build
        if status == OUT_OF_MEMORY or (status and was_short_of_memory):
            limit = f"{self._memory / 2**30:g} GiB" if self._memory % 2**30 == 0 else f"{self._memory >> 20} MiB"
            words = f"it ran out of memory at its container's limit of {limit} (`memory` in the matrix)"
            return Completed(-signal.SIGKILL, "", words)
        return Completed(128 - status if status in _SIGNALLED else status, "")

    def _free(self) -> None:
        self._is_freed = True
        os.close(self.stdout)
        os.close(self.stderr)
        self._shut(socket.SHUT_RDWR)
        ownership.remove(self._name)
        self._attachment.close()
        self._socket.close()

    def _shut(self, how: int) -> None:
        with suppress(OSError):
            socket.socket.shutdown(self._socket, how)  # beneath TLS, whose own shutdown would end both ways

    def _copy_streams(self, stdout: int, stderr: int) -> None:
        try:
            with suppress(OSError, ValueError), cast(BinaryIO, self._socket.makefile("rb")) as frames:
                while len(header := frames.read(_FRAME.size)) == _FRAME.size:
                    stream, length = _FRAME.unpack(header)
                    data = memoryview(frames.read(length))
                    while data:
                        data = data[os.write(stdout if stream == 1 else stderr, data) :]
        finally:
            os.close(stdout)
            os.close(stderr)
