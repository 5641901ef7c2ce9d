"""Opens pages in Debian's headless Chromium, cut off from everything but this machine."""

import shutil
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

from tests.support.processes import missing

LOCAL_SCHEMES = {"about", "blob", "data", "file"}
LOOPBACK_HOSTS = {"127.0.0.1", "::1", "localhost"}
# Requests that Playwright does not see, such as Chromium's own, fail at the name look-up.
NO_NAME_LOOKUPS = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"


def is_outside(url):
    parts = urlsplit(url)
    return parts.scheme not in LOCAL_SCHEMES and parts.hostname not in LOOPBACK_HOSTS


def watch(page):
    page.problems = []
    page.outside_requests = []

    def note_error(message):
        if message.type == "error":
            page.problems.append(message.text)

    def refuse(route):
        page.outside_requests.append(route.request.url)
        route.abort()

    page.on("console", note_error)
    page.on("pageerror", lambda error: page.problems.append(str(error)))
    page.context.route(is_outside, refuse)


@contextmanager
def opened(url_or_path, dark=False):
    """Yields a Playwright page that has loaded a file or a loopback URL.

    `page.problems` lists console errors and uncaught exceptions. `page.outside_requests` lists
    the URLs beyond this machine that the page asked for; those requests are aborted.
    """
    url = str(url_or_path)
    if "://" not in url and url != "about:blank":
        url = Path(url).resolve().as_uri()
    if is_outside(url):
        raise ValueError(f"{url} is neither a file nor a loopback address")
    chromium = shutil.which("chromium")
    if not chromium:
        missing("chromium is not installed, and conda-forge has none: apt-get install chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[NO_NAME_LOOKUPS])
        try:
            page = browser.new_page(
                color_scheme="dark" if dark else "light", viewport={"width": 1280, "height": 900}
            )
            watch(page)
            page.goto(url)
            yield page
        finally:
            browser.close()
