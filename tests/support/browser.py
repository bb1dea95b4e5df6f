"""Real Chromium, which gets no answer but those that the test gives."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("Chromium is not installed: source .ci/reports")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield browser
        browser.close()


@dataclass
class Visit:
    page: object
    problems: list = field(default_factory=list)  # console errors, dialogs and requests that were refused


@contextmanager
def visit(browser, url, answer=lambda route: False, **options):
    """`answer` may fulfil a request and return True."""
    context = browser.new_context(**options)
    seen = Visit(context.new_page())

    def on_request(route):
        if route.request.url.startswith("file:"):
            route.continue_()
        elif not answer(route):
            seen.problems.append(f"requested {route.request.url}")
            route.abort()

    context.route("**/*", on_request)
    seen.page.on("console", lambda message: message.type == "error" and seen.problems.append(message.text))
    seen.page.on("pageerror", lambda error: seen.problems.append(str(error)))
    seen.page.on("dialog", lambda dialog: (seen.problems.append(f"dialog {dialog.message}"), dialog.dismiss()))
    seen.page.goto(url)
    try:
        yield seen
    finally:
        context.close()
