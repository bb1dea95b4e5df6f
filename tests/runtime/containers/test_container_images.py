import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from support.engines import image_for_tests, on_both_engines, port_that_refuses, use_engine
from warpwatch.errors import CellUnavailableError
from warpwatch.runtime.commands import Command
from warpwatch.runtime.containers import open_runtime
from warpwatch.runtime.containers.recipe import Recipe
from warpwatch.runtime.image import Image

RUN = uuid.uuid4().hex[:8]


@pytest.fixture
def api(request, monkeypatch):
    api = use_engine(getattr(request, "param", "docker"), monkeypatch)
    yield api
    for tag in [tag for image in api.images() for tag in image["RepoTags"] or () if f"/test-{RUN}:" in tag]:
        api.remove_image(tag)


def described(folder, steps, **args):
    folder.mkdir(exist_ok=True)
    dockerfile = folder / f"test-{RUN}.Dockerfile"
    dockerfile.write_text(f"ARG BASE\nFROM ${{BASE}}\n{steps}\n")
    return Image(dockerfile=dockerfile, args={"BASE": image_for_tests(), **args}, build_network="none")


def builds(messages):
    return sum(message.startswith("Building") for message in messages)


@on_both_engines
def test_an_image_is_built_once_for_all_its_cells_and_again_when_an_input_changes(api, tmp_path):
    image, messages = described(tmp_path / "a folder", "COPY word /"), []
    (tmp_path / "a folder/word").write_text("one")
    with ThreadPoolExecutor(3) as cells:
        digests = set(cells.map(lambda _: open_runtime(image, messages.append).image, range(3)))
    assert builds(messages) == len(digests) == 1 and any("COPY word" in message for message in messages)
    (tmp_path / "a folder/word").write_text("two")
    rebuilt = open_runtime(image, messages.append)
    assert builds(messages) == 2 and rebuilt.image not in digests
    assert rebuilt.run(Command(["cat", "word"], Path("/")), 120).output == "two"


def test_a_failed_build_shows_its_last_lines_and_is_tried_once(api, tmp_path):
    image, messages = described(tmp_path, f"RUN echo no package $((6 * 7)) in {RUN}; exit 9"), []
    for _ in range(2):
        with pytest.raises(CellUnavailableError, match=r"(?s)could not be built.*no package 42"):
            open_runtime(image, messages.append)
    assert builds(messages) == 1


def test_a_missing_image_names_the_setting(api):
    with port_that_refuses() as registry:
        name = f"127.0.0.1:{registry.getsockname()[1]}/rocm:7.0"
        with pytest.raises(CellUnavailableError, match=f"(?s)image {name} .*could not be pulled.*`image`"):
            open_runtime(Image(name=name), print)


def test_the_tag_follows_every_input_and_nothing_else(tmp_path):
    dockerfile = tmp_path / "Dockerfile"
    image = Image(dockerfile=dockerfile)

    def tag(image=image, base_id="1"):
        return Recipe(dockerfile, image).tag(lambda base: base_id)

    dockerfile.write_text("FROM base\n# COPY nothing\n")
    plain = tag()
    (tmp_path / "matrix.toml").write_text("edited")
    assert tag() == plain == tag(replace(image, memory=1))
    assert len({plain, tag(base_id="2"), tag(replace(image, args={"A": "1"}))}) == 3

    dockerfile.write_text("FROM base\ncopy . /\n")
    (tmp_path / ".dockerignore").write_text("*.log\n")
    copying = tag()
    (tmp_path / "build.log").write_text("ignored")
    assert tag() == copying
    (tmp_path / "matrix.toml").write_text("edited again")
    assert tag() != copying


def test_bases_as_a_windows_editor_saves_them(tmp_path):
    text = 'ARG TAG="7.0"\nARG BASE=rocm:$TAG\n'
    text += "FROM --platform=linux/amd64 \\\n ${BASE} AS first\nFROM first\nFROM ${X:-b}\n"
    (tmp_path / "Dockerfile").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert Recipe(tmp_path / "Dockerfile", Image()).bases() == ["rocm:7.0", "b"]
    assert Recipe(tmp_path / "Dockerfile", Image(args={"TAG": "6.4"})).bases() == ["rocm:6.4", "b"]


def test_a_missing_dockerfile_names_the_setting(tmp_path):
    with pytest.raises(CellUnavailableError, match="`dockerfile`"):
        Recipe(tmp_path / "Dockerfile", Image())
