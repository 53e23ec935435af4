"""The docs page in Chromium, with the back/forward cache on."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.shared import program

FLAGS = ["--disable-background-networking", "--disable-component-update", "--no-first-run"]
OPERATION = "/docs#/Service/read_own_workspace"
# What a page is like at the moment when the cache brings it back, before its own scripts act.
RECORD_RESTORING = """addEventListener("pageshow", (event) => {
  if (event.persisted && location.pathname === "/docs") {
    const typed = [...document.querySelectorAll("input")].map((input) => input.value);
    sessionStorage.restored = document.documentElement.outerHTML + typed;
  }
})"""

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium,
            args=FLAGS,
            ignore_default_args=["--disable-back-forward-cache"],
        )


@pytest.fixture
def context(browser):
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        context.add_init_script(RECORD_RESTORING)
        yield context


def signed_in(context, api):
    """A tab on another page of the service, and the token that it has stored."""
    page, token = context.new_page(), api.post("/v1/sign-ins").json()["token"]
    page.goto(api.url + "/healthz")
    page.evaluate("token => localStorage.setItem('veilstat.token', token)", token)
    return page, token


def execute(page):
    with page.expect_response("**/v1/workspace") as answer:
        page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_be_visible()
    return answer.value


def type_key(page, key):
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.get_by_role("button", name="Remove authorization").click()
    page.locator(".modal-ux input").first.fill(key)
    page.get_by_role("button", name="Apply credentials").click()
    page.locator(".close-modal").click()


def test_one_sign_in_serves_it_and_forward_brings_back_no_credential(context, api):
    page, token = signed_in(context, api)
    logged = []
    page.on("console", lambda line: logged.append(line.text))
    page.goto(api.url + OPERATION)
    expect(page.get_by_role("link", name="Back to veilstat")).to_have_attribute("href", "/")
    page.get_by_role("button", name="Try it out").click()
    answer = execute(page)
    secret = answer.json()["callback_secret"]
    assert answer.request.headers["authorization"] == f"Bearer {token}"
    assert token not in page.content()
    type_key(page, api.key)
    assert execute(page).request.headers["authorization"] == f"Bearer {api.key}"
    expect(page.locator("body")).to_contain_text(secret)
    expect(page.locator("body")).to_contain_text(api.key)
    assert [line for line in logged if "Content Security Policy" in line] == []

    # Swagger UI adds entries of its own to the history.
    steps = page.evaluate("navigation.currentEntry.index")
    page.evaluate(f"history.go(-{steps})")
    page.wait_for_url("**/healthz", wait_until="commit")
    # The token still works, so the page must get by without the server's help.
    page.evaluate("localStorage.removeItem('veilstat.token')")
    page.evaluate(f"history.go({steps})")
    expect(page.locator("#signed-out")).to_be_visible()
    restored = page.evaluate("sessionStorage.restored")
    assert restored, "the page did not come from the cache"
    assert [each for each in (token, api.key, secret) if each in restored + page.content()] == []
    page.get_by_role("button", name="Try it out").click()
    assert execute(page).status == 401


def test_signing_out_in_another_tab_ends_it_too(context, api):
    other, _ = signed_in(context, api)
    page = context.new_page()
    page.goto(api.url + "/docs")
    expect(page.locator("#signed-in")).to_be_visible()
    other.evaluate("localStorage.removeItem('veilstat.token')")
    expect(page.locator("#signed-out")).to_be_visible()
