import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support.stage import Stage

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")  # Playwright holds the thread's event loop, which other modules need
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def tab(browser):
    """Call it with Playwright's options for a tab. Whatever is left in a tab's `errors` fails the test."""
    tabs = []

    def new_tab(**options):
        page = browser.new_page(**options)
        page.errors = []
        page.on("console", lambda message: message.type in ("error", "warning") and page.errors.append(message.text))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        tabs.append(page)
        return page

    yield new_tab
    errors = [error for page in tabs for error in page.errors]
    for page in tabs:
        page.close()
    assert errors == []


@pytest.fixture
def page(tab):
    return tab()


@pytest.fixture
def phone(tab):
    return tab(**PHONE)


@pytest.fixture
def stage(tmp_path):
    with Stage(tmp_path) as stage:
        yield stage
