"""Headless Chromium, for the tests of the dashboard."""

from collections.abc import Iterator

import pytest
from playwright.sync_api import Browser, Page, expect, sync_playwright

from harness import find_program

SWITCHES = [
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    program = find_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=SWITCHES)


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """Fails the test on a script error or a breach of the content security policy."""
    page, errors = browser.new_page(viewport={"width": 1440, "height": 900}), []
    page.set_default_timeout(120_000)
    page.on("pageerror", errors.append)
    page.on("console", lambda it: "Failed to load resource" in it.text or errors.append(it.text))
    yield page
    page.close()
    assert errors == []
