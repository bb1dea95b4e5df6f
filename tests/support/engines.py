"""The container engines that .ci/containers starts for the tests."""

import os
import socket
import time

import docker
import pytest

from warpwatch.cells.containers.ownership import LABEL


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
