"""Where the scheduler is, and the rule that nothing leaves loopback without mutual TLS unless the user says so."""

import ipaddress
import ssl
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from warpwatch.errors import UsageError

if TYPE_CHECKING:
    from distributed import Security

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 8786
DEFAULT_WAIT = 60.0
_TLS_OPTIONS = "--tls-ca-file, --tls-cert and --tls-key"


@dataclass(frozen=True, kw_only=True)
class Connection:
    scheduler: str
    ca_file: Path | None = None
    cert: Path | None = None
    key: Path | None = None
    no_tls: bool = False
    wait: float = DEFAULT_WAIT  # seconds: for the scheduler to answer, and for a host that offers a cell

    def __post_init__(self) -> None:
        if find_spec("distributed") is None:
            raise UsageError("A fleet needs Dask. Install it with: pip install 'warpwatch[fleet]'")
        if not 0 <= self.wait < float("inf"):
            raise UsageError("--wait: give a number of seconds, 0 or more.")
        scheme, host, _ = self._parts()
        if any(files := (self.ca_file, self.cert, self.key)):
            if self.no_tls or not all(files):
                raise UsageError(f"Give {_TLS_OPTIONS} together, and not with --no-tls.")
            self._try_certificates()
        if scheme == "tls" and not self.cert:
            raise UsageError(f"{self.scheduler} needs certificates. Give {_TLS_OPTIONS}.")
        if scheme == "tcp" and self.cert:
            raise UsageError(f"{self.scheduler} would not use the certificates. Write tls:// for tcp://.")
        self.check_host(host)

    @property
    def protocol(self) -> str:
        return "tls" if self.cert else "tcp"

    @property
    def host(self) -> str:
        return self._parts()[1]

    @property
    def port(self) -> int:
        return self._parts()[2]

    @property
    def address(self) -> str:
        return f"{self.protocol}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    @property
    def timeout(self) -> float:
        """The seconds allowed for reaching the scheduler, which takes a moment even with --wait 0."""
        return max(self.wait, 3.0)

    def check_host(self, host: str) -> None:
        if not (is_loopback(host) or self.cert or self.no_tls):
            raise UsageError(
                f"{host} is not a loopback address, and whoever reaches a fleet can run programs on its hosts. "
                f"Give {_TLS_OPTIONS}, or --no-tls on a network that you trust."
            )

    def security(self) -> "Security":
        from distributed import Security

        files = {
            f"tls_{role}_{part}": str(path)
            for role in ("client", "scheduler", "worker")
            for part, path in (("cert", self.cert), ("key", self.key))
        }
        settings = {"tls_ca_file": str(self.ca_file), **files} if self.cert else {}
        return Security(require_encryption=bool(self.cert), **settings)  # type: ignore[no-untyped-call]

    def unreachable(self, error: BaseException) -> str:
        while error.__cause__:
            error = error.__cause__
        return (
            f"Cannot reach a scheduler at {self.address} ({str(error).strip() or 'no answer'}). Start one with "
            "`warpwatch agent --serve`, and check that both ends use TLS from one authority, or that neither does."
        )

    def _parts(self) -> tuple[str, str, int]:
        try:
            url = urlsplit(self.scheduler if "://" in self.scheduler else f"//{self.scheduler}")
            plain = url.hostname and not (url.path.strip("/") or url.query or url.username or " " in url.netloc)
            if plain and url.scheme in ("", "tcp", "tls") and url.port != 0:
                return url.scheme, url.hostname or "", url.port or DEFAULT_PORT
        except ValueError:
            pass
        raise UsageError(f"{self.scheduler!r} is no scheduler's address. Write HOST:PORT, as in 127.0.0.1:8786.")

    def _try_certificates(self) -> None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        subject = f"--tls-ca-file {self.ca_file}"
        try:
            context.load_verify_locations(str(self.ca_file))
            subject = f"--tls-cert {self.cert} with --tls-key {self.key}"
            context.load_cert_chain(str(self.cert), str(self.key), password="")
        except OSError as error:
            raise UsageError(
                f"Cannot use {subject}: {error.strerror}. Give PEM files, and the certificate's own key, unencrypted."
            ) from None


def is_loopback(host: str) -> bool:
    """Says whether the host is a loopback address. Names are not resolved, since the answer could change later."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
