"""Workers that are forked inside a container."""

import uuid

import pytest

from support.engines import image_for_tests, on_both_engines, use_engine
from support.projects import Scratch, only

NAME = f"test-{uuid.uuid4().hex[:8]}"
# The test image has none of the packages that get a parent, so it is given one by name.
DOCKERFILE = """
    FROM {}
    RUN echo >"$(/opt/python/bin/python3 -c 'import site; print(site.getsitepackages()[0])')/sympy.py"
"""
SUITE = """
    import os, sys, time
    WAS_PRELOADED = "sympy" in sys.modules
    import sympy, sorter

    def track_a_package():
        assert WAS_PRELOADED
        return sorter.COMPARISONS

    def track_b_hang():
        time.sleep(600 * (sorter.COMPARISONS > 100))
        return 1
    track_b_hang.timeout = 2

    def track_memory():
        return len(b"x" * (sorter.COMPARISONS - 100 << 27))
"""


@pytest.fixture
def api(request, monkeypatch):
    api = use_engine(request.param, monkeypatch)
    yield api
    for tag in [tag for image in api.images() for tag in image["RepoTags"] or () if f"/{NAME}:" in tag]:
        api.remove_image(tag)


@on_both_engines
def test_both_sides_are_forked_in_one_container_and_keep_their_limits(api, tmp_path):
    matrix = f'[toolchains.boxed]\nbackend = "host"\ndockerfile = "{NAME}.Dockerfile"\nmemory = "300MiB"\n'
    project = Scratch(tmp_path, SUITE, matrix)
    project.write({f"{NAME}.Dockerfile": DOCKERFILE.format(image_for_tests())})
    base, _ = (project.commit({"sorter.py": f"COMPARISONS = {n}"}) for n in (100, 110))
    package, hang = project.json("compare", base, "--cell", "boxed", "--bench", "track_[ab]", status=1)["verdicts"][
        ::-1
    ]
    assert (package["verdict"], package["base_value"], package["head_value"]) == ("worse", 100, 110)
    assert (hang["verdict"], hang["status"]) == ("worse", "timeout")
    verdict = only(project.json("compare", base, "--cell", "boxed", "--bench", "memory", status=1)["verdicts"])
    assert verdict["verdict"] == "worse" and "container's limit of 300 MiB" in verdict["reason"]
