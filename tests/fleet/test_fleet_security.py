"""Loopback by default, and mutual TLS beyond it. Whatever could connect runs in the test's own network."""

import subprocess

import pytest

from support.projects import Scratch, only
from warpwatch.errors import UsageError
from warpwatch.fleet.connection import Connection

# Given to the loopback device of the test's own namespace, and from a block that is reserved for examples.
BEYOND = "192.0.2.1"


def authority(folder):
    """The options for a certificate made as docs/guides/fleet.md says."""
    folder.mkdir()
    key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -noenc -days 1"
    for arguments in (
        "-subj /CN=fleet -keyout ca.key -out ca.pem",
        "-subj /CN=host -keyout host.key -out host.pem -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"openssl req -x509 {key} {arguments}".split(), cwd=folder, check=True, capture_output=True)
    return ["--tls-ca-file", folder / "ca.pem", "--tls-cert", folder / "host.pem", "--tls-key", folder / "host.key"]


def listening(fleet):
    table = subprocess.check_output([*fleet.enter, "ss", "-Hltn"], text=True)
    return [line.split()[3].rpartition(":")[0] for line in table.splitlines()]


def test_by_default_everything_listens_on_loopback(fleet, tmp_path):
    env = Scratch(tmp_path).env
    fleet.agents["plain"] = fleet.start("plain", "-m", "warpwatch", "agent", "--serve", env=env)
    assert set(listening(fleet.joined())) == {"127.0.0.1"}
    assert fleet.agent("second", "--serve").wait(120) == 2 and "leave out --serve" in fleet.log("second")
    assert fleet.stop("plain") == 0


def test_beyond_loopback_both_ends_show_certificates(fleet, tmp_path):
    subprocess.run([*fleet.enter, "ip", "address", "add", f"{BEYOND}/32", "dev", "lo"], check=True)
    project, address = Scratch(tmp_path), f"{BEYOND}:8786"
    project.commit()
    ours, theirs = authority(tmp_path / "ours"), authority(tmp_path / "theirs")
    fleet.agent("head", "--serve", "--host", BEYOND, *ours, address=address)
    assert listening(fleet.joined()).count(BEYOND) == 2  # the scheduler and the worker, and no web page
    assert "--no-tls" in fleet.json(project, "run", address=address, status=2)["said"]
    assert fleet.agent("exposed", "--host", BEYOND).wait(120) == 2 and "--no-tls" in fleet.log("exposed")
    # It trusts our authority, but ours did not sign its certificate.
    stranger = fleet.agent("stranger", *ours[:2], *theirs[2:], "--wait", "0", address=address)
    said = fleet.json(project, "run", "--no-tls", "--wait", "0", address=address, status=3)["said"]
    assert "Cannot reach a scheduler" in said
    assert stranger.wait(120) == 3 and "Cannot reach a scheduler" in fleet.log("stranger")
    assert only(fleet.json(project, "run", *ours, address=address)["results"], metric="value")["value"] == 100


@pytest.mark.parametrize(
    ("written", "address"),
    [
        ("localhost", "tcp://localhost:8786"),
        ("tcp://127.0.0.2:9/", "tcp://127.0.0.2:9"),
        ("[::1]:9", "tcp://[::1]:9"),
    ],
)
def test_addresses_as_people_write_them(written, address):
    assert Connection(scheduler=written).address == address


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"scheduler": ""}, "Write HOST:PORT"),
        ({"scheduler": "localhost:port"}, "Write HOST:PORT"),
        ({"scheduler": "http://localhost"}, "Write HOST:PORT"),
        ({"scheduler": "tls://localhost"}, "needs certificates"),
        ({"scheduler": "localhost", "cert": "c"}, "together"),
        ({"scheduler": "localhost", "ca_file": "absent", "cert": "c", "key": "k"}, "Cannot use --tls-ca-file absent"),
        ({"scheduler": "localhost", "wait": float("nan")}, "--wait"),
    ],
)
def test_mistakes_are_named(settings, words):
    with pytest.raises(UsageError, match=words):
        Connection(**settings)
