"""Keeps the environment's secrets out of logs, and so out of the store and the reports."""

import os
import re

_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|WEBHOOK|(^|_)(KEY|APIKEY|PAT|AUTH|PASS)($|_)", re.I
)
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s:@]{1,200}:[^/\s@]{1,500}(?=@)")
# A shorter value would blank out ordinary words and numbers.
_SHORTEST = 6
# The shortest piece of a secret that is hidden too: one of its lines, or an end left where the text was cut.
_SHORTEST_PART = 12


def redact(text: str) -> str:
    secrets = {value: name for name, value in os.environ.items() if len(value) >= _SHORTEST and is_secret(name)}
    for value in sorted(secrets, key=len, reverse=True):
        text = text.replace(value, f"<{secrets[value]}>")
    for value, name in secrets.items():
        # Pieces of a path or of a URL's host are not hidden, since harmless text holds them too.
        for line in () if value.startswith("/") else re.sub(r"^\w+://[^/]*", "", value).splitlines():
            if len(line) >= _SHORTEST_PART:
                text = _without_start(text, line, f"<{name}>")
                text = _without_start(text[::-1], line[::-1], f"<{name}>"[::-1])[::-1]
    return _URL_PASSWORD.sub("<credentials>", text)


def without_credentials(text: str) -> str:
    """Removes the user, password or token from each URL."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def _without_start(text: str, secret: str, label: str) -> str:
    start, rest = secret[:_SHORTEST_PART], secret[_SHORTEST_PART:]
    first, *others = text.split(start)
    shared = (len(os.path.commonprefix([other, rest])) for other in others)  # noqa: RUF071 (they are not paths)
    return label.join([first, *(other[length:] for other, length in zip(others, shared, strict=True))])


def is_secret(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None and not name.endswith(("_SOCK", "_FILE", "_PATH", "_DIR"))
