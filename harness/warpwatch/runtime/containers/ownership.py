"""Labels each container with its process, so that this process or, after a kill, the next run can remove it."""

import atexit
import os
import threading
import time
import uuid
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

from warpwatch.errors import CellUnavailableError
from warpwatch.runtime.containers.engine import ENGINE_ERRORS, Engine, connect

LABEL = "warpwatch.owner"
_ABANDONED_SECONDS = 24 * 3600

_lock = threading.Lock()
_live: dict[str, tuple[Engine, Future[Any]]] = {}
_stops = 0


class Lease:
    """The right to start containers, which `stop_all` takes back."""

    def __init__(self) -> None:
        self._granted_at = _stops  # before the engine is reached, which may take a while
        self.engine = connect()

    def check(self) -> None:
        if self._granted_at != _stops:
            raise CellUnavailableError("The run was interrupted.")

    def create(self, request: Mapping[str, Any]) -> str:
        """Creates a container and returns its name. A thread makes the request, so that Ctrl-C cannot lose it."""
        name = f"warpwatch-{uuid.uuid4().hex[:12]}"
        labelled = {**request, "Labels": {LABEL: owner(os.getpid())}}
        try:
            with ThreadPoolExecutor(1) as shield:
                with _lock:
                    self.check()
                    created = shield.submit(self.engine.api.create_container_from_config, labelled, name)
                    _live[name] = self.engine, created
                created.result()
        except BaseException:
            remove(name)
            raise
        return name


def remove(name: str) -> None:
    if entry := _live.get(name):
        engine, created = entry
        wait([created])
        _remove_from(engine, name)
        _live.pop(name, None)


@atexit.register
def stop_all() -> None:
    """Remove this process's containers, whichever thread uses them. Runtimes that are open start no more."""
    global _stops
    with _lock:
        _stops += 1
        names = list(_live)
    for name in names:
        remove(name)


os.register_at_fork(after_in_child=_live.clear)


def clear_leftovers(engine: Engine) -> int:
    """Remove the containers of runs that were killed, and count them."""
    with engine.asking_to("list its containers"):
        containers = engine.api.containers(all=True, filters={"label": LABEL})
    orphans = [container["Id"] for container in containers if _is_orphan(container)]
    for orphan in orphans:
        _remove_from(engine, orphan)
    return len(orphans)


def owner(pid: int) -> str:
    """Returns a name for the process that stays unique when its id is reused, or "" if it has ended."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    except OSError:
        return ""
    return "" if state == "Z" else f"{_process_table()}/{pid}/{fields[18]}"


def _process_table() -> str:
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{boot}.{Path('/proc/self/ns/pid').stat().st_ino}"


def _is_orphan(container: Mapping[str, Any]) -> bool:
    label = container["Labels"][LABEL]
    table, pid, *_ = f"{label}/".split("/")
    if table == _process_table() and pid.isdecimal():
        return not _belongs_to_another_user_and_is_hidden(int(pid)) and owner(int(pid)) != label
    # Its run is out of sight, as in another CI job's container, or before a reboot.
    return bool(container["State"] != "running" and time.time() - container["Created"] > _ABANDONED_SECONDS)


def _belongs_to_another_user_and_is_hidden(pid: int) -> bool:
    """Says whether the process exists but is missing from /proc, as another user's is under hidepid."""
    try:
        os.kill(pid, 0)
    except PermissionError:
        return not owner(pid)
    except ProcessLookupError:
        pass
    return False


def _remove_from(engine: Engine, container: str) -> None:
    # Podman would otherwise wait ten seconds. What cannot be removed now, the next run removes.
    with suppress(*ENGINE_ERRORS):
        engine.api.kill(container)
    with suppress(*ENGINE_ERRORS):
        engine.api.remove_container(container, force=True, v=True)
