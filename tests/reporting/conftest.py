"""These fixtures open report.html in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support import require


@pytest.fixture(scope="module")
def browser():
    require(shutil.which("chromium"), "chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser):
    """Yield a function that opens a page, and check that no page loads or logs anything else."""
    page, requests, messages, urls = browser.new_page(), [], [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    page.on("pageerror", lambda error: messages.append(error.message))

    def open_(path, width=1280):
        page.set_viewport_size({"width": width, "height": 900})
        urls.append(path.as_uri())
        page.goto(urls[-1])
        page.wait_for_selector("[aria-busy=true]", state="detached")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield open_
    page.close()
    assert (requests, messages) == (urls, [])
