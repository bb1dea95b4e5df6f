"""Puts the libraries that asv's page would load from CDNs into the site, from pinned npm packages."""

import hashlib
import re
import shutil
import subprocess
import tarfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

CACHE_NAME = "site-libraries"
_NPM_SECONDS = 90
# A closed network should be found out in seconds, and npm's retries would take minutes.
_NPM_OPTIONS = ("--ignore-scripts", "--prefer-offline", "--fetch-retries=0", "--fetch-timeout=20000")
_REMOTE_TAG = re.compile(r'<(script|link)\b[^>]*\b(?:src|href)="(?:https?:)?//[^"]*/([^"/]+)"[^>]*>')


class LibrariesUnavailableError(Exception):
    """The message names the cause and the fix."""


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    sha256: str  # of its archive
    loaded: dict[str, str]  # the name of each file that asv's page asks for, with its path in the package
    others: tuple[str, ...]  # its licence, and what the loaded files need

    @property
    def spec(self) -> str:
        return f"{self.name}@{self.version}"

    @property
    def archive(self) -> str:
        return f"{self.name}-{self.version}.tgz"


_FLOT_PARTS = ("jquery.flot", "jquery.flot.time", "jquery.flot.selection", "jquery.flot.categories")
_FONTS = tuple(f"dist/fonts/glyphicons-halflings-regular.{kind}" for kind in ("eot", "svg", "ttf", "woff"))
PACKAGES = (
    Package(
        "jquery",
        "3.3.1",
        "2c7c70a1e796c1568ff05d45a8cb2da2a0fc6e37426c65e4eef6ee55e217933e",
        {"jquery-3.3.1.min.js": "dist/jquery.min.js"},
        ("LICENSE.txt",),
    ),
    Package(
        "jquery.flot",
        "0.8.3",
        "4db38df8d092a4355741441aa9a3a3b09558e308d6dc3d929e2f103bbfd8475b",
        {f"{part}.min.js": f"{part}.js" for part in _FLOT_PARTS},
        ("LICENSE.txt",),
    ),
    Package(
        "flot-orderbars",
        "1.0.0",
        "e5523ee7cca778f194b34fc31afb6dda40bf1557e6669fda4730c29f53e87101",
        {"jquery.flot.orderBars.js": "js/jquery.flot.orderBars.js"},
        ("package.json",),  # It has no licence file. This and the script's first lines name the licence.
    ),
    Package(
        "stupid-table-plugin",
        "1.1.3",
        "1186089584b7c2f7fec9ad4232e9aa1adbfea273eaa233b713beb8c2c916b4ac",
        {"stupidtable.min.js": "stupidtable.min.js"},
        ("LICENSE",),
    ),
    Package(
        "blueimp-md5",
        "2.19.0",
        "0fff5798c7733b21f3e4c0de69ccba12af266e0f01c3e3a41051c0e49a655512",
        {"md5.min.js": "js/md5.min.js"},
        ("LICENSE.txt",),
    ),
    Package(
        "bootstrap",
        "3.1.1",
        "23b27da4dd80b8fbe8972ac4be87037627e007ad5dd1edb27435844f0a4646a0",
        {"bootstrap.min.js": "dist/js/bootstrap.min.js", "bootstrap.min.css": "dist/css/bootstrap.min.css"},
        ("LICENSE", *_FONTS),
    ),
)


def add_libraries(site: Path, cache: Path) -> None:
    """Copy the libraries into the site and point its page at them. If they cannot be had, the site stays as it is."""
    page = site / "index.html"
    html = page.read_text(encoding="utf-8")
    paths = {name: f"libraries/{one.name}/{path}" for one in PACKAGES for name, path in one.loaded.items()}
    if unknown := [name for _, name in _REMOTE_TAG.findall(html) if name not in paths]:
        raise LibrariesUnavailableError(
            f"This version of asv loads {', '.join(unknown)}, for which Warpwatch has no package. Install asv 0.6.6."
        )
    archives = _archives(cache / CACHE_NAME)
    for package in PACKAGES:
        with tarfile.open(fileobj=BytesIO(archives[package.name])) as archive:
            wanted = {f"package/{path}" for path in (*package.loaded.values(), *package.others)}
            for member in archive:
                if member.name in wanted and (file := archive.extractfile(member)):
                    copy = site / "libraries" / package.name / PurePosixPath(member.name).relative_to("package")
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    copy.write_bytes(file.read())
    tags = {"script": '<script src="{}">', "link": '<link rel="stylesheet" href="{}">'}
    page.write_text(_REMOTE_TAG.sub(lambda tag: tags[tag[1]].format(paths[tag[2]]), html), encoding="utf-8")


def _archives(kept: Path) -> dict[str, bytes]:
    """Each package's archive by the package's name, from the cache or else from npm."""
    archives = _read_intact(kept, PACKAGES)
    if missing := [package for package in PACKAGES if package.name not in archives]:
        with TemporaryDirectory() as scratch:
            failure = _npm_pack(missing, Path(scratch))
            archives |= _read_intact(Path(scratch), missing)
        if wrong := [package.spec for package in missing if package.name not in archives]:
            cause = failure or f"What npm gave for {', '.join(wrong)} does not have the pinned checksum"
            raise LibrariesUnavailableError(
                f"{cause}. Publish again with an npm that reaches a registry, or run this on another machine and put "
                f"the files that it makes in {kept}: npm pack {' '.join(package.spec for package in missing)}"
            )
        # A cache that cannot be written costs only another download. A file cut short fails its checksum.
        with suppress(OSError):
            kept.mkdir(parents=True, exist_ok=True)
            for package in missing:
                (kept / package.archive).write_bytes(archives[package.name])
    return archives


def _read_intact(folder: Path, packages: Sequence[Package]) -> dict[str, bytes]:
    archives = {}
    for package in packages:
        with suppress(OSError):
            content = (folder / package.archive).read_bytes()
            if hashlib.sha256(content).hexdigest() == package.sha256:
                archives[package.name] = content
    return archives


def _npm_pack(packages: Sequence[Package], folder: Path) -> str:
    """Has npm put the packages' archives in the folder, and says why if it could not."""
    if not (npm := shutil.which("npm")):
        return "They come from npm, which is not installed"
    command = [npm, "pack", *_NPM_OPTIONS, "--loglevel=error", *(package.spec for package in packages)]
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_NPM_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return f"npm did not get them in {_NPM_SECONDS} s"
    except OSError as error:
        return f"{npm} cannot be run: {error.strerror}"
    # npm's first line has the error's code. Later ones may hold a registry's address, with its password.
    first = done.stderr.strip().partition("\n")[0] or f"exit status {done.returncode}"
    return f"npm could not get them ({first})" if done.returncode else ""
