"""Fixtures that drive `ladle ui` in a headless Chromium.

With LADLE_SCREENSHOTS naming a folder, `ui.shot` saves each view there: wide and light, and
narrow and dark.
"""

import os
import shutil
import subprocess
import urllib.parse
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

# Only loopback resolves, and the browser's own services are off.
FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
]
WIDE, HALF = {"width": 1280, "height": 800}, {"width": 640, "height": 800}


class UI:
    """A page on run.ladle. A script error, a breach of the policy or a foreign request fails."""

    def __init__(self, page, address):
        self.page, self.address, self.faults = page, address, []
        self.origin = address.partition("/?")[0]
        page.on("pageerror", lambda error: self.faults.append(error.message))
        page.on("dialog", lambda dialog: self.faults.append(dialog.message))
        page.on("console", self._logged)
        page.on("request", self._requested)

    def _logged(self, message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)

    def _requested(self, request):
        if not request.url.startswith(self.origin + "/"):
            self.faults.append(request.url)

    def open(self, kind="overview", fails=False, **params):
        """Loads a view by its address, and returns its main element."""
        self.page.goto("about:blank")
        self.page.goto(f"{self.address}#{kind}?{urllib.parse.urlencode(params, doseq=True)}")
        return self.settled(fails)

    def settled(self, fails=False):
        """Waits until every panel has loaded, and checks that some have failed or that none has."""
        main = self.page.locator("main")
        self.page.evaluate("new Promise(requestAnimationFrame)")
        main.locator("section").first.wait_for(state="attached")
        expect(main.locator("[aria-busy]")).to_have_count(0)
        failures = main.get_by_role("alert").all_inner_texts()
        assert bool(failures) == fails, failures
        assert main.locator("img[src=x], script").count() == 0
        return main

    def shot(self, name):
        """Checks that the view fits a laptop's half width."""
        for size, scheme in (HALF, "dark"), (WIDE, "light"):
            self.page.set_viewport_size(size)
            self.page.emulate_media(color_scheme=scheme)
            self.page.evaluate(
                "new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r)))"
            )
            if folder := os.environ.get("LADLE_SCREENSHOTS"):
                self.page.screenshot(path=Path(folder, f"{name}-{scheme}.png"), full_page=True)
            assert self.page.evaluate("document.documentElement.scrollWidth") <= size["width"]


@pytest.fixture
def hostile():
    """Text that would act if it were taken for HTML, a URL or code. It may name an object."""
    return "<img src=x onerror=alert(1)>\"'&at=9#?%2F</script>"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "these tests need chromium on the PATH"
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def ui(browser, db):
    command = [os.environ["LADLE_BINARY"], "ui", "run.ladle", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            with browser.new_context(viewport=WIDE) as context:
                made = UI(context.new_page(), server.stdout.readline().strip())
                yield made
        finally:
            server.terminate()
    assert (made.faults, server.returncode) == ([], 0)
