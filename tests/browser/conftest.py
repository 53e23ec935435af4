"""One headless Chromium for all tests of the page at `/`, on the service that all tests share."""

import secrets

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
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium,
            args=FLAGS,
            ignore_default_args=["--disable-back-forward-cache"],
        )


@pytest.fixture
def team(api):
    """A client of an empty workspace."""
    with new_workspace(api, f"team-{secrets.token_hex(4)}") as client:
        yield client


def _tab(browser, team, storage):
    """It must end with no error. Whatever its policy refuses, such as another host, is one."""
    origins = [{"origin": team.url, "localStorage": storage}]
    with browser.new_context(storage_state={"origins": origins if storage else []}) as context:
        tab = Tab(context.new_page(), team)
        yield tab
    assert tab.complaints == []


@pytest.fixture
def stranger(browser, team):
    """A tab that is not signed in."""
    yield from _tab(browser, team, [])


@pytest.fixture
def tab(browser, team):
    token = team.post("/v1/sign-ins").raise_for_status().json()["token"]
    yield from _tab(browser, team, [{"name": "veilstat.token", "value": token}])
