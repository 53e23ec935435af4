"""One headless Chromium for all tests of the page at `/`, on the service that all tests share."""

import secrets
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.tab import Tab
from tests.servers import new_workspace
from tests.shared import program

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]

expect.set_options(timeout=30_000)


# Not for the session: while Playwright runs, no other test can start an event loop.
@pytest.fixture(scope="package")
def page():
    """One tab for all, since opening one costs more than most tests do."""
    chromium = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium,
            args=FLAGS,
            ignore_default_args=["--disable-back-forward-cache"],
        )
        yield browser.new_context().new_page()


@pytest.fixture
def team(api):
    """A client of an empty workspace."""
    with new_workspace(api, f"team-{secrets.token_hex(4)}") as client:
        yield client


@pytest.fixture
def stranger(page, team):
    """The tab, not signed in. It must end with no error. What its policy refuses is one."""
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(f"{team.url}/healthz")
    page.evaluate("localStorage.clear(), sessionStorage.clear()")
    with closing(Tab(page, team)) as tab:
        yield tab
    assert tab.complaints == []


@pytest.fixture
def tab(stranger, team):
    token = team.post("/v1/sign-ins").raise_for_status().json()["token"]
    stranger.page.evaluate("token => localStorage.setItem('veilstat.token', token)", token)
    return stranger
