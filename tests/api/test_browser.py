"""The page at `/`, the reports and the API docs, in headless Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.reports.cases import CASES, HOSTILE, report
from tests.requests import example
from tests.shared import program
from veilstat.analyses.registry import KINDS

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
PHONE = {"width": 375, "height": 700}

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def page(browser):
    """A tab that must end with no console error, and with no request beyond the loopback."""
    tab = browser.new_page()
    tab.complaints = []
    tab.on("console", lambda line: line.type == "error" and tab.complaints.append(line.text))
    tab.on("pageerror", lambda error: tab.complaints.append(error.message))
    tab.on("dialog", lambda dialog: (tab.complaints.append(dialog.message), dialog.dismiss()))

    def refuse(route):
        tab.complaints.append(route.request.url)
        route.abort()

    tab.route(lambda url: not url.startswith(("http://127.0.0.1:", "file:")), refuse)
    yield tab
    tab.close()
    assert tab.complaints == []


def sign_in(page, api, path="/"):
    page.goto(api.url + path)
    page.get_by_label("Your key").fill(api.key)
    page.get_by_role("button", name="Sign in").click()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_signing_in_opens_each_kind_of_report(page, api):
    jobs = {}
    for kind in KINDS.values():
        path = kind.path.format(id=jobs.get(kind.parent))
        jobs[kind.name] = api.job(path, example(kind.name))["id"]
    page.set_viewport_size(PHONE)
    sign_in(page, api)
    for kind, job in jobs.items():
        row = page.locator(f"#{job}")
        expect(row).to_contain_text(KINDS[kind].title)
        assert fits(page)
        row.get_by_role("link", name="Report").click()
        expect(page.locator("#report h1")).to_have_text(report(kind).title)
        expect(page.locator("#report .chart").first).to_be_visible()
        expect(page.locator("#downloads li").first).to_be_attached()
        assert fits(page), kind
        page.get_by_role("link", name="Jobs").click()
    assert page.context.cookies() == []


def test_a_link_to_a_report_survives_signing_in_and_its_labels_stay_text(page, api):
    job = api.job("/v1/rr/loglinear", CASES["hostile loglinear"][1])["id"]
    sign_in(page, api, f"/?job={job}")
    expect(page.locator("#table-prevalence td").nth(6)).to_have_text(HOSTILE[1])

    page.get_by_text("Downloads").click()
    with page.expect_download() as table:
        page.get_by_role("button", name="prevalence.csv").click()
    assert (
        table.value.path().read_bytes() == api.get(f"/v1/jobs/{job}/files/prevalence.csv").content
    )

    page.emulate_media(media="print")
    expect(page.get_by_role("button", name="Sign out")).to_be_hidden()
    expect(page.locator("#methods")).to_be_visible()


def test_a_saved_report_stands_alone(page, api, tmp_path):
    job = api.job("/v1/rr/loglinear", CASES["long loglinear"][1])["id"]
    sign_in(page, api, f"/?job={job}")
    with page.expect_download() as saved:
        page.get_by_role("button", name="Save report").click()
    saved.value.save_as(tmp_path / "report.html")
    page.set_viewport_size(PHONE)
    page.goto((tmp_path / "report.html").as_uri())
    # Its policy lets its own stylesheet through.
    expect(page.locator(".finding")).to_have_css("border-radius", "6px")
    assert fits(page)


def test_the_list_follows_a_job_and_can_cancel_it(page, api):
    sign_in(page, api)
    job = api.submit(
        "/v1/rr/simulation", example("simulation") | {"surveys": 20_000, "terms": None}
    )
    row = page.locator(f"#{job}")
    page.wait_for_selector(f"#{job} progress:not([value='0'])")
    row.get_by_role("button", name="Cancel").click()
    expect(row).to_contain_text("cancelled")
    assert api.read(job)["status"] == "cancelled"


def test_a_wrong_key_is_refused_and_signing_out_forgets_the_right_one(page, api):
    page.goto(api.url)
    page.get_by_label("Your key").fill("not-a-key")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That key is unknown or revoked.")
    assert "401" in page.complaints.pop()

    sign_in(page, api)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Your key")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_the_front_page_leads_to_api_docs_that_need_no_other_host(page, api):
    page.goto(api.url)
    page.get_by_role("link", name="API docs").first.click()
    expect(page.get_by_text("/v1/rr/loglinear", exact=True)).to_be_visible()
    expect(page.get_by_role("button", name="Authorize", exact=True)).to_be_visible()


def test_the_docs_page_forgets_its_key_when_it_is_left(page, api):
    page.goto(api.url + "/docs")
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".modal-ux input").first.fill(api.key)
    page.get_by_role("button", name="Apply credentials").first.click()
    held = "JSON.stringify(ui.authSelectors.authorized())"
    assert api.key in page.evaluate(held)
    page.evaluate("dispatchEvent(new PageTransitionEvent('pagehide', {persisted: true}))")
    assert api.key not in page.evaluate(held)
    with page.expect_event("load"):
        page.evaluate("dispatchEvent(new PageTransitionEvent('pageshow', {persisted: true}))")


def test_only_the_pages_own_files_are_served(api):
    assert api.get("/static/index.html").status_code == 404
    assert "script-src 'self';" in api.get("/").headers["content-security-policy"]
