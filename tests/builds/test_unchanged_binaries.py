"""Sources that differ, and binaries that do not."""

import shutil
import subprocess
import zipfile

import pytest

from support.projects import Scratch

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
# As flash-attn's and causal-conv1d's do, unless they are told to compile.
SETUP = """
    import shutil
    from pathlib import Path
    from setuptools import setup
    from setuptools.command.bdist_wheel import bdist_wheel

    class Released(bdist_wheel):
        def run(self):
            Path(self.dist_dir).mkdir(exist_ok=True)
            shutil.copy({wheel!r}, self.dist_dir)

    setup(name="scratch", version="1", packages=["scratch"], cmdclass=dict(bdist_wheel=Released))
"""
# No index has these releases, so the build would fail if it handed them to pip.
METADATA = "Metadata-Version: 2.1\nName: scratch\nVersion: 1\nRequires-Dist: torch==99\nRequires-Dist: triton>=99\n"
CODE = "int value() { return 1; }"
WORDS = "The sources differ in csrc/native.c, but the machine code is the same."


def released_wheel(folder):
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", folder / "native.so"], input=CODE, text=True, check=True)
    with zipfile.ZipFile(path := folder / "scratch-1-py3-none-any.whl", "w") as wheel:
        wheel.write(folder / "native.so", "scratch/native.so")
        wheel.writestr("scratch/__init__.py", "VALUE = 1")
        wheel.writestr("scratch-1.dist-info/METADATA", METADATA)
        wheel.writestr("scratch-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("scratch-1.dist-info/RECORD", "")
    return str(path)


def test_a_setup_that_hands_over_a_released_wheel_is_no_clean_pass(tmp_path):
    suite = "import scratch\ndef track_value(): return scratch.VALUE"
    project = Scratch(tmp_path, suite, build_command=None, install_command=None)
    setup = SETUP.format(wheel=released_wheel(tmp_path))
    base = project.commit({"setup.py": setup, "scratch/__init__.py": "VALUE = 1", "csrc/native.c": CODE})
    project.commit({"scratch/__init__.py": "VALUE = 2"})
    caveat = project.json("compare", base, "--strict", status=3)["caveat"]
    assert caveat.startswith("host: The sources differ in scratch/__init__.py, but the installed package is the same.")
    assert "If setup.py downloads a released wheel" in caveat


def test_every_command_tells_of_an_edit_that_changed_no_machine_code(tmp_path):
    project = Scratch(
        tmp_path, "def track_one(): return 1", build_command=["cc -shared csrc/native.c -o {build_cache_dir}/n.so"]
    )
    base = project.commit({"csrc/native.c": CODE})
    assert "differ" not in project.cli("nightly").stdout
    project.commit({"csrc/native.c": f"{CODE} // a comment"})
    done = project.cli("compare", base, "--skip-identical")
    assert (done.returncode, WORDS in done.stderr) == (0, True)
    assert WORDS in project.json("bisect", base, "HEAD")["reason"]
    assert WORDS in " ".join(project.cli("nightly").stdout.split())
    project.write({"csrc/native.c": CODE.replace("1", "2")})
    assert project.json("compare", base)["caveat"] == ""
