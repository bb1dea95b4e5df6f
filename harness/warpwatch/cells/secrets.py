"""Keeps the environment's secrets out of logs, and so out of the store and the reports."""

import os
import re

_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|WEBHOOK|(^|_)(KEY|APIKEY|PAT|AUTH|PASS)($|_)", re.I
)
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s:@]{1,200}:[^/\s@]{1,500}(?=@)")
# A shorter value would blank out ordinary words and numbers.
_SHORTEST = 6


def redact(text: str) -> str:
    secrets = {value: name for name, value in os.environ.items() if len(value) >= _SHORTEST and _is_secret(name)}
    for value in sorted(secrets, key=len, reverse=True):
        text = text.replace(value, f"<{secrets[value]}>")
    return _URL_PASSWORD.sub("<credentials>", text)


def _is_secret(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None and not name.endswith(("_SOCK", "_FILE", "_PATH", "_DIR"))
