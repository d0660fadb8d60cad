"""Real browsers. Set SCREENSHOTS to a folder to keep pictures of what they show."""

import os

import pytest
from playwright.sync_api import sync_playwright

from support import program

# No name resolves in either, so the browser itself cannot call out.
CHROMIUM = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
]
CHROMIUM.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
FIREFOX = {"network.dns.disabled": True, "network.trr.mode": 5, "network.connectivity-service.enabled": False}
FIREFOX["browser.sessionhistory.max_total_viewers"] = 0  # Playwright loses a page that Back takes from memory
PHONE = {"width": 390, "height": 720}

only_chromium = pytest.mark.parametrize("browser", ["chromium"], indirect=True)


@pytest.fixture(scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)])
def browser(request):
    path = program("chromium" if request.param == "chromium" else "firefox-esr")
    with sync_playwright() as playwright:
        if request.param == "chromium":
            yield playwright.chromium.launch(executable_path=path, args=CHROMIUM)
        else:  # this channel drives a stock Firefox, by WebDriver BiDi
            yield playwright.firefox.launch(
                channel="moz-firefox", executable_path=path, firefox_user_prefs=FIREFOX
            )


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test on a script's error or a request to another host."""
    faults, pages = [], []

    def open_page(url, **options):
        page = browser.new_page(**options)
        page.set_default_timeout(15_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        local = ("http://127.0.0.1", "data:", "blob:", "file:")
        page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
        page.goto(url)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def keep(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.wait_for_timeout(300)
        page.screenshot(path=f"{folder}/{name}.png", full_page=True, animations="disabled")


def is_in_view(page, selector):
    box, view = page.locator(selector).bounding_box(), page.viewport_size
    is_across = 0 <= box["x"] <= box["x"] + box["width"] <= view["width"]
    return is_across and 0 <= box["y"] <= box["y"] + box["height"] <= view["height"]
