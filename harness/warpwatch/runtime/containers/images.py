"""Images are pulled or built when a cell first needs them, once however many cells share them."""

import io
import queue
import re
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from docker.errors import APIError, NotFound

from warpwatch.errors import CellUnavailableError
from warpwatch.runtime.containers.engine import Engine, explanation
from warpwatch.runtime.containers.ownership import Lease
from warpwatch.runtime.containers.recipe import Recipe
from warpwatch.runtime.image import Image

Progress = Callable[[str], None]
Event = Mapping[str, Any]
_RETRY_SECONDS = 600  # the cells that share a broken image hear of one failure; a long-lived agent tries again
_PROGRESS_SECONDS = 5

_turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
_failures: dict[tuple[str, str], tuple[float, str]] = {}


@dataclass(frozen=True)
class ReadyImage:
    id: str
    digest: str  # the registry's digest, by which it can be pulled again; without one, its id
    env: Mapping[str, str]


class _RefusedError(Exception):
    pass


def find_image(engine: Engine, image: Image) -> ReadyImage | None:
    """Returns the image as it is in the engine now, or None if it has yet to be pulled or built."""
    name = _tag(engine, Recipe(image.dockerfile, image)) if image.dockerfile else image.name
    return _inspect(engine, name, pulled=not image.dockerfile)


def ensure_image(lease: Lease, image: Image, progress: Progress) -> ReadyImage:
    engine = lease.engine
    recipe = Recipe(image.dockerfile, image) if image.dockerfile else None
    with _turns[repr((recipe.text, recipe.args)) if recipe else image.name]:
        name = _tag(engine, recipe) if recipe else image.name
        if ready := _inspect(engine, name, pulled=not recipe):
            return ready
        attempt = engine.address, f"{name} {image.build_network}"
        retry_at, message = _failures.get(attempt, (0.0, ""))
        if time.monotonic() < retry_at:
            raise CellUnavailableError(message)
        try:
            name = _build(lease, recipe, name, progress) if recipe else _pull(lease, name, progress)
        except _RefusedError as error:
            _failures[attempt] = time.monotonic() + _RETRY_SECONDS, str(error)
            raise CellUnavailableError(str(error)) from error
        if ready := _inspect(engine, name, pulled=not recipe):
            return ready
        raise CellUnavailableError(f"The container engine gave no error, yet it has no image {name}. See its log.")


def _tag(engine: Engine, recipe: Recipe) -> str:
    return recipe.tag(lambda base: found.id if (found := _inspect(engine, base, pulled=False)) else "")


def _inspect(engine: Engine, name: str, pulled: bool) -> ReadyImage | None:
    with engine.asking_to(f"look up the image {name}"):
        try:
            facts = engine.api.inspect_image(name)  # type: ignore[no-untyped-call]
        except NotFound:
            return None
    digests = sorted(facts.get("RepoDigests") or ()) if pulled else []
    env = dict(entry.partition("=")[::2] for entry in (facts.get("Config") or {}).get("Env") or ())
    return ReadyImage(facts["Id"], digests[0] if digests else facts["Id"], env)


def _pull(lease: Lease, name: str, progress: Progress) -> str:
    progress(f"Pulling {name}")
    layers: dict[str, int] = {}
    told = time.monotonic()
    with lease.engine.asking_to(f"pull {name}"):
        for event in _events(lease, lambda: lease.engine.api.pull(name, stream=True, decode=True)):
            if "error" in event:
                raise _RefusedError(
                    f"The image {name} is not on this machine and could not be pulled: {event['error'].strip()}. "
                    "Check `image` in the matrix, and log in to its registry if it is private (docker login)."
                )
            if event.get("status") == "Downloading":
                layers[event.get("id", "")] = (event.get("progressDetail") or {}).get("current", 0)
            if layers and time.monotonic() - told > _PROGRESS_SECONDS:
                progress(f"Pulling {name}: {sum(layers.values()) >> 20} MiB so far")
                told = time.monotonic()
    return name


def _build(lease: Lease, recipe: Recipe, tag: str, progress: Progress) -> str:
    progress(f"Building the image of {recipe}")
    api = lease.engine.api
    options: dict[str, Any] = {"tag": tag, "buildargs": dict(recipe.args), "rm": True, "forcerm": True}
    if recipe.context:
        options |= {"path": str(recipe.context), "dockerfile": str(recipe.dockerfile)}
    else:
        options["fileobj"] = io.BytesIO(recipe.text)
    if recipe.network != "default":
        options["network_mode"] = recipe.network
    log: deque[str] = deque(maxlen=12)
    with lease.engine.asking_to(f"build {recipe}"):
        for event in _events(lease, lambda: api.build(decode=True, **options)):
            if "error" in event:
                raise _RefusedError(
                    f"The image of {recipe} could not be built: {event['error'].strip()}. "
                    f"Check {recipe.dockerfile} and its `args` in the matrix." + "".join(f"\n  {line}" for line in log)
                )
            for line in filter(str.strip, re.sub(r"\x1b\[[0-9;]*m", "", event.get("stream", "")).splitlines()):
                log.append(line)
                if re.match(r"(?i)step \d+/\d+", line):
                    progress(f"{recipe}: {' '.join(line.split())[:100]}")
        # The build may have pulled its base, which is one of the tag's inputs.
        if (final := _tag(lease.engine, recipe)) != tag:
            repository, _, version = final.rpartition(":")
            api.tag(tag, repository, version)
            api.remove_image(tag)
    return final


def _events(lease: Lease, request: Callable[[], Iterable[Event]]) -> Iterator[Event]:
    """Yields the engine's events. A thread reads them, so that an interrupt need not wait for a silent step."""
    arrived: queue.SimpleQueue[Event | BaseException | None] = queue.SimpleQueue()

    def read() -> None:
        try:
            for event in request():
                lease.check()
                arrived.put(event)
        except APIError as error:
            arrived.put({"error": explanation(error)})
        except Exception as error:  # raised again below, on the thread that asked
            arrived.put(error)
        arrived.put(None)

    threading.Thread(target=read, daemon=True).start()
    while True:
        lease.check()
        try:
            event = arrived.get(timeout=0.2)
        except queue.Empty:
            continue
        if event is None:
            return
        if isinstance(event, BaseException):
            raise event
        yield event
