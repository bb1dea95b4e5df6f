"""A real scheduler and real agents, in a network namespace that has only loopback. Each agent has its own cache."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

ADDRESS = "127.0.0.1:8786"
NVIDIA_SMI = """#!/bin/sh
case "$1" in --query-gpu=uuid*) echo "GPU-{name}, {capability}, 580.0, Stand-in {capability}";; esac
"""
NVCC = "#!/bin/sh\necho 'Cuda compilation tools, release {0}, V{0}.1'\n"
UNSHARE = ["unshare", "--net", *([] if os.getuid() == 0 else ["--map-root-user"])]


def can_isolate():
    tools = all(map(shutil.which, ("unshare", "nsenter", "ip")))
    return tools and subprocess.run([*UNSHARE, "true"], capture_output=True).returncode == 0


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


class Fleet:
    def __init__(self, folder):
        self.folder, self.agents, self._started = Path(folder), {}, []
        script = "ip link set lo up && echo ready && exec cat"
        self._network = subprocess.Popen([*UNSHARE, "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._network.stdout.readline() == b"ready\n"
        as_mapped = [] if os.getuid() == 0 else ["--user", "--preserve-credentials"]
        self.enter = ["nsenter", f"--target={self._network.pid}", "--net", *as_mapped]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.wait()
        self._network.communicate()

    def start(self, name, *arguments, env=None, cwd=None):
        """Python with these arguments. Both its streams go to its log."""
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        command = [*self.enter, sys.executable, *map(str, arguments)]
        with (self.folder / name / "log").open("w") as log:
            process = subprocess.Popen(command, env=env, cwd=cwd or self.folder / name, stdout=log, stderr=log)
        self._started.append(process)
        return process

    def log(self, name):
        return (self.folder / name / "log").read_text()

    def stock_scheduler(self):
        flags = ["--host", "127.0.0.1", "--port", "8786", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        env = {**os.environ, "TMPDIR": str(self.folder)}
        return self.start("scheduler", "-m", "distributed.cli.dask_scheduler", *flags, env=env)

    def agent(self, name, *options, address=ADDRESS, gpu=None, nvcc=None, version=None, env=None):
        """`gpu` is a compute capability, and `nvcc` the release of a compiler that the matrix calls fleet-nvcc."""
        home = self.folder / name
        (home / "bin").mkdir(parents=True, exist_ok=True)
        tools = {"nvidia-smi": NVIDIA_SMI.format(name=name, capability=gpu) if gpu else "#!/bin/sh\n"}
        for tool, text in (tools | ({"fleet-nvcc": NVCC.format(nvcc)} if nvcc else {})).items():
            (home / "bin" / tool).write_text(text)
            (home / "bin" / tool).chmod(0o755)
        places = dict.fromkeys(("WARPWATCH_LOCKS", "TMPDIR"), str(home)) | {"WARPWATCH_CACHE": str(home / "cache")}
        env = {**os.environ, **places, "PATH": f"{home}/bin:{os.environ['PATH']}", "AGENT": name, **(env or {})}
        as_another = f"import warpwatch; warpwatch.__version__ = {version!r}; import warpwatch.cli.main as m; m.main()"
        program = ["-c", as_another] if version else ["-m", "warpwatch"]
        options = ["--name", name, "--slots", "1", "--host", "127.0.0.1", *options]
        self.agents[name] = self.start(name, *program, "agent", address, *options, env=env)
        return self.agents[name]

    def joined(self):
        for name, process in self.agents.items():
            wait_for(lambda name=name, process=process: "has joined" in self.log(name) or process.poll() is not None)
            assert "has joined" in self.log(name), self.log(name)
        return self

    def stop(self, name):
        self.agents[name].send_signal(signal.SIGTERM)
        return self.agents[name].wait(120)

    def client(self, project, *arguments, address=ADDRESS):
        command = [
            *self.enter,
            sys.executable,
            "-m",
            "warpwatch",
            *map(str, arguments),
            "--scheduler",
            address,
            "--json",
        ]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self._started.append(subprocess.Popen(command, cwd=project.root, env=project.env, text=True, **pipes))
        return self._started[-1]

    def json(self, project, *arguments, status=0, address=ADDRESS):
        return finish(self.client(project, *arguments, address=address), status)


def finish(client, status=0):
    """What it printed, with its standard error under "said"."""
    output, said = client.communicate(timeout=300)
    assert client.returncode == status and "Traceback" not in said, output[-3000:] + said
    return {**json.loads(output or "{}"), "said": said}
