"""A browser, and folders served to it from localhost."""

import os
import shutil
import threading
from contextlib import ExitStack, closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from exactbayes._inputs.locations import BOOK

from .visit import PATIENCE, Site, Visit

PROGRAMS = {"chromium": ["chromium", "chromium-browser"], "firefox": ["firefox-esr", "firefox"]}
# No name resolves but localhost's, so an outside request is seen and goes nowhere.
OPTIONS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
OPTIONS += ["--disable-gpu", "--force-prefers-reduced-motion"]
PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0}
# As on a phone, a scroll bar takes no room.
PREFERENCES |= {"ui.useOverlayScrollbars": 1, "ui.prefersReducedMotion": 1}
# Playwright loses track of a page that Back restores from memory.
PREFERENCES |= {"browser.sessionhistory.max_total_viewers": 0}


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


# Playwright runs an event loop, which must end before other modules' tests start theirs.
@pytest.fixture(scope="module")
def browser():
    engine = os.environ.get("BOOK_BROWSER", "chromium")
    program = next(filter(None, map(shutil.which, PROGRAMS[engine])), None)
    if not program:
        # Whoever names a browser wants it run.
        stop = pytest.fail if "BOOK_BROWSER" in os.environ else pytest.skip
        stop(f"The browser tests need `{engine}`. On Debian: apt install {PROGRAMS[engine][0]}")
    with sync_playwright() as playwright:
        if engine == "firefox":
            # This channel drives an ordinary Firefox, and not Playwright's own build.
            yield playwright.firefox.launch(
                channel="moz-firefox", executable_path=program, firefox_user_prefs=PREFERENCES
            )
        else:
            yield playwright.chromium.launch(executable_path=program, args=OPTIONS)


@pytest.fixture
def only_chromium(browser):
    if browser.browser_type.name != "chromium":
        pytest.skip("Playwright cannot make an ordinary Firefox print, or turn off its scripts")


@pytest.fixture(scope="module")
def serve():
    """Give a function that serves a folder until the module's tests end."""
    with ExitStack() as stack:

        def start(folder):
            handler = partial(QuietHandler, directory=folder)
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
            threading.Thread(target=server.serve_forever, args=[0.02]).start()
            stack.callback(server.shutdown)
            return Site(folder.resolve(), f"http://127.0.0.1:{server.server_port}/")

        yield start


@pytest.fixture(scope="module")
def book(browser, serve):
    folder = Path(os.environ.get("BOOK_HTML", BOOK / "_build" / "html"))
    if not (folder / "index.html").exists():
        pytest.fail(f"There is no book in {folder}. Run `make book`, or set BOOK_HTML.")
    return serve(folder)


@pytest.fixture(scope="module")
def tab(browser):
    """One tab serves all of a module's tests, which saves compiling the scripts for each."""
    page = browser.new_page()
    page.set_default_timeout(PATIENCE)
    # The theme remembers its settings, and every visit should be a first.
    page.add_init_script("if (location.host) localStorage.clear()")
    return page


@pytest.fixture
def visit(tab):
    """Give a function that opens a page of a site."""
    with ExitStack() as stack:
        yield lambda *where: stack.enter_context(closing(Visit(tab, *where)))
