"""No GPU has been given to a container in these tests: they hold the requests to the vendors' instructions."""

from dataclasses import replace
from pathlib import Path

import docker
import pytest

from warpwatch.errors import CellUnavailableError
from warpwatch.runtime.commands import Command
from warpwatch.runtime.containers import request
from warpwatch.runtime.containers.engine import Engine
from warpwatch.runtime.containers.images import ReadyImage
from warpwatch.runtime.gpus import Gpu, visibility
from warpwatch.runtime.image import Image

DOCKER = Engine(docker.APIClient("unix:///never/opened", version="1.41"), "", "20.10.24", False, False)
H100 = Gpu(vendor="nvidia", arch="sm_90", model="H100", uuid="GPU-1234", index=3)


def requested(gpu, engine=DOCKER, **settings):
    command = Command(["true"], Path("/"), visibility(gpu) if gpu else {}, gpu=gpu)
    made = request.container_request(engine, Image(**settings), ReadyImage("id", "id", {}), command, stdin=False)
    return made["HostConfig"], dict(entry.split("=", 1) for entry in made["Env"]), made["User"]


def test_nvidia_on_docker():
    # NVIDIA Container Toolkit, "Specialized configurations": --gpus '"device=UUID","capabilities=compute,utility"'
    host, env, _ = requested(H100)
    (device,) = host["DeviceRequests"]
    assert (device["Driver"], device["DeviceIDs"], device["Count"]) == ("nvidia", ["GPU-1234"], 0)
    assert device["Capabilities"] == [["gpu", "compute", "utility"]]
    assert env["NVIDIA_VISIBLE_DEVICES"] == "GPU-1234" and not host.get("Privileged")


def test_nvidia_on_podman():
    # NVIDIA Container Toolkit, "Support for Container Device Interface": --device nvidia.com/gpu=... label=disable
    host, _, _ = requested(H100, replace(DOCKER, is_podman=True, version="5.10.0"))
    (device,) = host["DeviceRequests"]
    assert (device["Driver"], device["DeviceIDs"]) == ("cdi", ["nvidia.com/gpu=GPU-1234"])
    assert "label=disable" in host["SecurityOpt"]
    with pytest.raises(CellUnavailableError, match=r"5\.4 or later"):
        requested(H100, replace(DOCKER, is_podman=True, version="4.9.3"))


def test_amd_gets_kfd_and_its_own_render_node_with_their_groups(tmp_path, monkeypatch):
    # ROCm, "Running ROCm Docker containers", "Restricting GPU access": --device /dev/kfd --device /dev/dri/renderD129
    monkeypatch.setattr("os.getgroups", list)
    node = tmp_path / "renderD129"
    node.touch()
    host, env, _ = requested(Gpu(vendor="amd", arch="gfx942", model="MI300X", uuid="1", index=1, render_node=str(node)))
    assert [device["PathInContainer"] for device in host["Devices"]] == ["/dev/kfd", str(node)]
    assert str(node.stat().st_gid) in host["GroupAdd"]
    assert "ROCR_VISIBLE_DEVICES" not in env  # the host's device 1 is the container's device 0


def test_no_gpu_and_no_network_unless_asked():
    host, env, _ = requested(None)
    assert "Devices" not in host and "DeviceRequests" not in host and env["NVIDIA_VISIBLE_DEVICES"] == "void"
    assert (host["NetworkMode"], requested(None, network=True)[0]["NetworkMode"]) == ("none", "default")


def test_a_rootless_engine_maps_root_to_the_calling_user(monkeypatch):
    monkeypatch.setattr("os.getuid", lambda: 1000)
    assert requested(None)[2].startswith("1000:") and requested(None, replace(DOCKER, is_rootless=True))[2] == "0:0"


def test_podman_cannot_mount_a_comma(tmp_path):
    (folder := tmp_path / "a,b").mkdir()
    arguments = (Image(), ReadyImage("id", "id", {}), Command(["true"], folder), False)
    assert str(folder) in str(request.container_request(DOCKER, *arguments)["HostConfig"]["Mounts"])
    with pytest.raises(CellUnavailableError, match="comma"):
        request.container_request(replace(DOCKER, is_podman=True), *arguments)
