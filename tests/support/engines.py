"""The container engines that .ci/containers starts for the tests."""

import os
import socket
import tempfile
import threading
import time
from contextlib import contextmanager, suppress

import docker
import pytest

from warpwatch.runtime.containers.ownership import LABEL

on_both_engines = pytest.mark.parametrize("api", ["docker", "podman"], indirect=True)


def image_for_tests():
    """An image with g++, make, Python and NumPy."""
    if not os.environ.get("WARPWATCH_TEST_IMAGE"):
        pytest.skip("needs a container engine and the test image: source .ci/containers")
    return os.environ["WARPWATCH_TEST_IMAGE"]


def use_engine(name, monkeypatch):
    image_for_tests()
    if name == "podman":
        if not os.environ.get("WARPWATCH_TEST_PODMAN"):
            pytest.skip("set WARPWATCH_TEST_PODMAN to a Podman socket that has the test image")
        monkeypatch.setenv("DOCKER_HOST", os.environ["WARPWATCH_TEST_PODMAN"])
    return docker.from_env().api


def containers_of(api, pid):
    labelled = api.containers(all=True, filters={"label": LABEL})
    return [container for container in labelled if f"/{pid}/" in container["Labels"][LABEL]]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def port_that_refuses():
    """A loopback port, held but not listened on, to stand in for a registry that is down."""
    held = socket.socket()
    held.bind(("127.0.0.1", 0))
    return held


@contextmanager
def relay_to_the_engine():
    """An address that leads to the engine, and a function that cuts it as the engine's death would."""
    engine = os.environ.get("DOCKER_HOST", "")
    if not engine.startswith("unix://"):
        pytest.skip("needs DOCKER_HOST to name a Unix socket")
    sockets = [socket.socket(socket.AF_UNIX)]

    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def accept():
        with suppress(OSError):
            while True:
                client, server = sockets[0].accept()[0], socket.socket(socket.AF_UNIX)
                sockets.extend((client, server))
                server.connect(engine.removeprefix("unix://"))
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=copy, args=ends, daemon=True).start()

    def cut():
        for end in sockets:
            with suppress(OSError), end:
                end.shutdown(socket.SHUT_RDWR)

    with tempfile.TemporaryDirectory() as folder:
        sockets[0].bind(f"{folder}/relay.sock")
        sockets[0].listen()
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield f"unix://{folder}/relay.sock", cut
        finally:
            cut()
