"""Two revisions of a Python package share a process only where a difference between them is still seen.

In each project the head gives a wrong answer. Were the two merged, both would be wrong, and the verdict `same`.
"""

import sysconfig

import pytest

from support.packages import BACKEND, PYPROJECT, offline_index, sorter
from support.projects import Scratch, only, where

ANSWERS = """
    import importlib
    import numpy as np
    import warpwatch
    IMPORTS

    class Answer(warpwatch.Kernel):
        def arrays(self, case, rng):
            return {"y": warpwatch.Output(1, "int32")}

        def launch(self, lib, case, y):
            y[0] = int(importlib.import_module(f"sorter.{type(self).__name__}").answer())

        def reference(self, case):
            return np.array([42])

    for name in NAMES:
        globals()[name] = type(name, (Answer,), {"cases": warpwatch.grid(n=[1, 2]), "__module__": __name__})
"""
HELPER = "FACTOR = 1\nTABLE = {}\nclass Base:\n    pass\ndef scale(by):\n    global FACTOR\n    FACTOR = by\n"


def answering(*lines):
    return "def answer():\n" + "".join(f"    {line}\n" for line in lines)


def compared(tmp_path, modules, imports="import sorter", files=None, **config):
    """Each module's `answer` is a benchmark of two cases. VALUE is 42 at the base, which is right, and then 41."""
    suite = ANSWERS.replace("IMPORTS", imports.replace("\n", "\n    ")).replace("NAMES", repr(list(modules)))
    project = Scratch(tmp_path, suite, **{"build_command": [], **config})
    (outside := tmp_path / "site-packages").mkdir()
    (outside / "helper.py").write_text(HELPER)
    (outside / "plugin.py").write_text("from sorter.constants import ANSWER")
    project.env["PYTHONPATH"] = str(outside)
    texts = {"sorter/__init__.py": "", "sorter/constants.py": "ANSWER = VALUE", **(files or {})}
    texts |= {f"sorter/{name}.py": text for name, text in modules.items()}
    base, _ = (project.commit({name: text.replace("VALUE", n) for name, text in texts.items()}) for n in ("42", "41"))
    return project.json("compare", base, "--threshold", "1000", status=1)["verdicts"]


def assert_seen(verdicts, name, why_apart=""):
    rows = where(verdicts, benchmark=f"b.{name}")
    assert [(row["verdict"], row["status"]) for row in rows] == [("worse", "wrong")] * 2, rows
    for row in rows:
        assert ("in two processes" in row["reason"]) == bool(why_apart) and why_apart in row["reason"], row


def pairings(verdicts, name):
    return [(row["pairing"], row["reason"]) for row in where(verdicts, benchmark=f"b.{name}", metric="time")]


APART = {
    "by_an_import_in_a_function": answering("from sorter.constants import ANSWER", "return ANSWER"),
    "by_its_name": answering("import importlib", "return importlib.import_module('sorter.constants').ANSWER"),
    "by_the_suite": answering("import benchmarks.b", "return benchmarks.b.ANSWER"),
    "by_a_variable": answering("import os", "return open(os.environ['ASV_BUILD_DIR'] + '/value.txt').read()"),
    "by_a_program": answering(
        "import subprocess, sys",
        "return subprocess.check_output([sys.executable, '-c', 'import sorter.constants as c; print(c.ANSWER)'])",
    ),
}


@pytest.mark.parametrize("is_installed", [False, True], ids=["source", "wheel"])
def test_each_side_of_one_process_finds_its_own_code(tmp_path, is_installed):
    files = {"value.txt": "VALUE", **({"backend.py": BACKEND, "pyproject.toml": PYPROJECT} if is_installed else {})}
    commands = {"build_command": None, "install_command": None} if is_installed else {}
    nap = answering(
        "import time", "from sorter.constants import ANSWER", "if ANSWER != 42: time.sleep(0.02)", "return 42"
    )
    modules = {**APART, "when_timed": nap}
    verdicts = compared(tmp_path, modules, "from sorter.constants import ANSWER", files, **commands)
    for name in APART:
        assert_seen(verdicts, name)
    assert pairings(verdicts, "when_timed") == [("one process", "")] * 2
    assert [row["verdict"] for row in where(verdicts, metric="time")] == ["worse"] * 2


COMPILE = [
    "c++ -shared -fPIC -Wl,-soname,libdep.so dep.cpp -o {build_cache_dir}/libdep.so",
    "c++ -shared -fPIC k.cpp -L{build_cache_dir} -ldep -Wl,-rpath,$ORIGIN -o {build_cache_dir}/libk.so",
    f"c++ -shared -fPIC -I{sysconfig.get_path('include')} ext.cpp -o {{build_cache_dir}}/ext.so",
]
SOURCES = {
    "dep.cpp": "int f() { return VALUE; }",
    "k.cpp": 'int f(); extern "C" int answer() { return f(); }',
    "ext.cpp": """
        #include <Python.h>
        inline int& unique() { static int value = VALUE; return value; }
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, "ext"};
        PyMODINIT_FUNC PyInit_ext() {
            PyObject* made = PyModule_Create(&module);
            PyModule_AddIntConstant(made, "ANSWER", unique());
            return made;
        }
    """,
}
LATE = {
    "extension": (answering("import ext", "return ext.ANSWER"), "it loads ext.so"),
    "library": (
        answering("import ctypes, os", "return ctypes.CDLL(os.environ['WARPWATCH_BUILD'] + '/libk.so').answer()"),
        "it loads libdep.so",
    ),
    "registry": (
        answering("import helper", "return helper.TABLE.setdefault('f', lambda: VALUE)()"),
        "code of its own in helper.TABLE['f']",
    ),
    "method": (
        answering("from helper import Base", "if not hasattr(Base, 'f'): Base.f = lambda: VALUE", "return Base.f()"),
        "code of its own in helper.Base.f",
    ),
    "setter": (
        answering("import helper", "if VALUE == 41: helper.scale(0)", "return 41 + helper.FACTOR"),
        "it changes helper.FACTOR",
    ),
    "standard": (
        answering("import math", "if VALUE == 41:", "    math.tau = 41", "return 41 if math.tau == 41 else 42"),
        "it changes math.tau",
    ),
    "variable": (
        answering("import os", "return os.environ.setdefault('ANSWER', 'VALUE')"),
        "it changes the variable ANSWER",
    ),
    "plugin": (answering("import plugin", "return plugin.ANSWER"), "plugin imports sorter"),
    "thread": (
        "import threading, time\ndef wait():\n    time.sleep(600)\nthreading.Thread(target=wait).start()\n"
        + answering("return VALUE"),
        "wait runs in a thread of its own",
    ),
}
# It is right in the checks, which launch it a few times, and meets its hazard only among the timed launches.
WHILE_TIMED = "import itertools, os\ncalls = itertools.count()\n" + answering(
    "if next(calls) == 8: os.environ['WARM'] = '1'", "return 42"
)


def test_what_comes_to_be_shared_in_a_call_sends_only_that_benchmark_to_process_pairs(tmp_path):
    modules = {name: text for name, (text, _) in LATE.items()}
    modules |= {"while_timed": WHILE_TIMED, "zero_hazards": answering("return 42")}
    verdicts = compared(tmp_path, modules, "import sorter, helper", SOURCES, build_command=COMPILE)
    for name, (_, why) in LATE.items():
        assert_seen(verdicts, name, why)
    why = "it changes the variable WARM, of which a process has one"
    assert pairings(verdicts, "while_timed") == [("process pairs", why)] * 2
    assert pairings(verdicts, "zero_hazards") == [("one process", "")] * 2


@pytest.mark.parametrize(
    ("at_import", "files", "why"),
    [
        ("helper.scale(VALUE - 41)", {}, "the builds differ in helper.FACTOR"),
        ("os.environ['BOTH'] = '1'\nhelper.scale(0)\nhelper = type('own', (), {'FACTOR': VALUE - 41})", {}, ""),
        ("helper.scale(VALUE - 41)", {"sitecustomize.py": ""}, "sitecustomize.py runs as Python starts"),
    ],
    ids=["other settings", "equal settings", "start-up code"],
)
def test_what_an_import_does_must_be_the_same_on_both_sides(tmp_path, at_import, files, why):
    modules = {"scaled": answering("from sorter import helper", "return 41 + helper.FACTOR")}
    verdicts = compared(tmp_path, modules, files={"sorter/__init__.py": f"import helper, os\n{at_import}", **files})
    assert_seen(verdicts, "scaled", why)


def test_builds_with_other_dependencies_do_not_share_a_process(tmp_path):
    suite = ANSWERS.replace("IMPORTS", "import sorter").replace("NAMES", "['pinned']")
    project = Scratch(tmp_path, suite, build_command=None, install_command=None)
    project.env |= offline_index(tmp_path / "index", 41, 42)
    files = {**sorter(), "sorter/pinned.py": answering("import pivot", "return pivot.VERSION")}
    base, _ = (project.commit({**files, "needs.txt": f"pivot=={version}"}) for version in (42, 41))
    assert_seen(project.json("compare", base, status=1)["verdicts"], "pinned", "depend on different packages")


# Triton's key leaves out a constant that is read from another module, so one cache would give both sides one kernel.
TRITON = """
    import re
    import triton
    import triton.language as tl
    from triton.backends.compiler import GPUTarget
    from sorter import tuned

    @triton.jit
    def kernel(y):
        tl.store(y, tuned.ANSWER)

    def answer():
        source = triton.compiler.ASTSource(kernel, {"y": "*i32"})
        code = triton.compile(source, target=GPUTarget("hip", "gfx942", 64)).asm["ttir"]
        return re.search(r"arith.constant (\\d+)", code)[1]
"""
OPERATOR = """
    import torch

    @torch.library.custom_op("sorter::answer", mutates_args=())
    def operator(x: torch.Tensor) -> torch.Tensor:
        return x + VALUE

    def answer():
        return torch.ops.sorter.answer(torch.zeros(1))
"""
DYNAMO = """
    import torch
    from sorter.traced import shifted

    @torch.compile(backend="eager")
    def compiled(x):
        return shifted(x)

    def answer():
        return compiled(torch.zeros(1))
"""
# The graph that Inductor's cache is keyed by names the operator, and is the same on both sides.
INDUCTOR = """
    import torch

    library = torch.library.Library("products", "DEF")
    library.define("square(Tensor a, Tensor b) -> Tensor")
    library.impl("square", lambda a, b: a @ (a if VALUE == 41 else b), "CompositeImplicitAutograd")
    square = torch.compile(lambda a, b: torch.ops.products.square(a, b))

    def answer():
        return square(torch.ones(2, 2), torch.full((2, 2), 21.0))[0, 0]
"""


def test_pytorch_s_and_triton_s_registries_and_caches_hide_no_difference(tmp_path):
    pytest.importorskip("torch"), pytest.importorskip("triton")
    modules = {
        "a_triton": TRITON,
        "an_unchanged": answering("import torch", "return torch.ones(42, requires_grad=True).sum().detach()"),
        "operator": OPERATOR,
        "dynamo": DYNAMO,
        "inductor": INDUCTOR,
        "dtype": answering(
            "import torch",
            "if VALUE == 41: torch.set_default_dtype(torch.float16)",
            "return 41 + (torch.ones(1).dtype == torch.float32)",
        ),
    }
    files = {
        "sorter/tuned.py": "import triton.language as tl\nANSWER = tl.constexpr(VALUE)",
        "sorter/traced.py": "BY = VALUE\ndef shifted(x):\n    return x + BY",
    }
    verdicts = compared(tmp_path, modules, "import sorter\nimport torch", files)
    assert_seen(verdicts, "a_triton")
    assert pairings(verdicts, "an_unchanged") == [("one process", "")] * 2
    assert_seen(verdicts, "operator", "it registers an operator in torch.ops.sorter")
    assert_seen(verdicts, "dynamo", "it uses torch.compile")
    assert_seen(verdicts, "inductor", "torch.ops.products")
    assert_seen(verdicts, "dtype", "it changes torch.get_default_dtype()")


def test_a_case_that_only_the_head_has_leaves_the_others_in_one_process(tmp_path):
    suite = """
        import numpy as np
        import warpwatch
        import demo

        class Twice(warpwatch.Op):
            cases = [warpwatch.Case(n=n, timed=False) for n in demo.SIZES]

            def inputs(self, case, device):
                return (np.ones(case.n, "float32"),)

            def call(self, x):
                return x + x

            def reference(self, x):
                return 2 * x
    """
    project = Scratch(tmp_path, suite, build_command=[])
    base, _ = (project.commit({"demo.py": f"SIZES = {sizes}"}) for sizes in ([4], [4, 8]))
    row = only(project.json("compare", base)["verdicts"], case="n=4", metric="error")
    assert (row["verdict"], row["reason"]) == ("same", "")
