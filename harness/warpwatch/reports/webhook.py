"""Posts a night's summary. The address is a secret, so it is never stored or printed."""

import html
import json
import os
import urllib.error
import urllib.request
from http.client import HTTPException
from urllib.parse import urlsplit

from warpwatch.errors import UsageError
from warpwatch.reports.summary import Summary
from warpwatch.reports.terminal.summary import summary_lines
from warpwatch.text import printable

VARIABLE = "WARPWATCH_WEBHOOK"
_SECONDS = 20
_LONGEST_TEXT = 3_500  # Slack advises at most 4,000 characters


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would follow a redirect with a GET, and the lost message would look delivered."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def take_address() -> str:
    """Reads the address and removes it from the environment, so that no build or benchmark can read or print it."""
    address = os.environ.pop(VARIABLE, "").strip()
    try:
        parts = urlsplit(address)
        is_sound = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_sound = False
    if address and not (is_sound and address.isascii() and address.isprintable() and " " not in address):
        raise UsageError(f"{VARIABLE} holds no http or https address. Correct it, or unset it to post nothing.")
    return address


def post(address: str, summary: Summary, exit_status: int) -> str:
    """Posts the summary, and returns what went wrong, if anything did."""
    text = printable("\n".join(summary_lines(summary)))
    text = text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
    message = {
        # Chat services read <...> as links and @name as a call to everybody.
        "text": html.escape(text, quote=False).replace("@", "@\u2060"),
        "project": summary.project,
        "head": summary.head[0],
        "headline": summary.headline,
        "exit_status": exit_status,
    }
    request = urllib.request.Request(address, json.dumps(message).encode(), {"Content-Type": "application/json"})
    try:
        with urllib.request.build_opener(_NoRedirects).open(request, timeout=_SECONDS):
            return ""
    except urllib.error.HTTPError as error:
        return f"it answered with status {error.code}"
    except (OSError, HTTPException) as error:
        cause = getattr(error, "reason", error)
        return f"it could not be reached ({getattr(cause, 'strerror', None) or type(cause).__name__})"
