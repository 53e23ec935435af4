"""Signing in, data, jobs and reports."""

from contextlib import closing

from playwright.sync_api import expect

from tests.browser.tab import EXAMPLES, PHONE
from tests.reports.cases import CASES, HOSTILE
from tests.requests import CSV, ENDLESS, LOGLINEAR, PREVALENCE, of_rows, small
from tests.servers import KEY
from veilstat.store.database import Database
from veilstat.store.sign_ins import create_code

START = "What do you want to find out?"
_DROP = """(zone, [name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  zone.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def drop(tab, name, text):
    tab.page.locator(".drop-zone").evaluate(_DROP, [name, text])


def stored(tab):
    return tab.page.evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie])")


def test_a_key_signs_in_to_the_page_that_was_asked_for_and_is_not_kept(stranger):
    tab = stranger
    job = tab.api.job(PREVALENCE, small())["id"]
    tab.open(f"?job={job}")
    tab.page.keyboard.type("not-a-key\n")
    tab.sees("That key is unknown or revoked.")
    assert tab.barriers() == []
    tab.fill("Your key", tab.api.key)
    tab.press("Sign in")
    expect(tab.page.locator("#finding")).to_be_visible()
    assert "veilstat.token" in stored(tab)
    assert tab.api.key not in stored(tab)


def test_a_link_signs_in_once_and_leaves_no_code_behind(stranger, api):
    tab = stranger
    with closing(Database(api.server.database_url)) as database:
        link = f"#code={create_code(database, KEY)}"
    tab.open(link)
    tab.is_at(START)
    assert tab.page.url == f"{api.url}/"
    tab.press("Sign out")
    tab.sees("Your key")
    tab.page.goto(f"{api.url}/{link}")
    tab.sees("That link was used already")
    assert tab.page.url == f"{api.url}/"


def test_signing_out_ends_the_token_other_tabs_and_pages_in_the_cache(tab):
    tab.api.job(PREVALENCE, small() | {"title": "A secret"})
    tab.open("?view=jobs")
    tab.sees("A secret")
    # What the page holds when the cache brings it back, after its own scripts have acted.
    tab.page.evaluate(
        "addEventListener('pageshow', () => { localStorage.restored = document.body.innerText })"
    )
    tab.open("?view=data")
    token = tab.page.evaluate("localStorage['veilstat.token']")
    other = tab.page.context.new_page()
    other.goto(f"{tab.api.url}/?view=jobs")
    expect(other.get_by_text("A secret")).to_be_visible()

    tab.press("Sign out")
    tab.sees("Your key")
    expect(other.get_by_label("Your key")).to_be_visible()
    refused = tab.api.get("/v1/workspace", headers={"Authorization": f"Bearer {token}"})
    assert refused.status_code == 401
    with tab.page.expect_response("**/?view=jobs"):
        tab.page.evaluate("history.back()")
    tab.sees("Your key")
    assert other.evaluate("localStorage.restored") == ""
    assert token not in other.evaluate("JSON.stringify(localStorage)")


def test_a_file_is_dropped_in_found_by_its_name_and_erased_after_a_question(tab):
    tab.api.upload(CSV, name="other.csv")
    tab.open("?view=data")
    drop(tab, "wave 2.csv", (EXAMPLES / "qualtrics-export.csv").read_text())
    tab.is_at("wave 2.csv")
    tab.sees("1,760 rows")
    expect(tab.page.locator(".remarks")).to_contain_text("IPAddress")
    path = f"/v1/datasets/{tab.parameter('dataset')}"

    tab.follow("Data")
    tab.fill("Search by name", "WAVE")
    expect(tab.page.locator(".listing a")).to_have_text(["wave 2.csv"])
    tab.follow("wave 2.csv")
    tab.press("Erase")
    assert tab.barriers() == []
    tab.press("Keep it")
    assert tab.api.get(path).status_code == 200
    tab.press("Erase")
    tab.press("Erase for good")
    expect(tab.page.locator(".listing a")).to_have_text(["other.csv"])
    assert tab.api.get(path).status_code == 404


def test_a_refused_file_is_read_again_with_options_that_hold_for_it_alone(tab):
    def upload(name, text):
        tab.upload({"name": name, "mimeType": "text/csv", "buffer": text.encode()})

    tab.open("?new=prevalence")
    upload("plain.csv", "first,second\n")
    tab.sees("plain.csv was not stored.")
    tab.unfold("How to read the file")
    tab.fill("Header row", 0)
    tab.press("Read it again")
    tab.sees("1 row, 2 columns")
    upload("named.csv", "first,second\n1,2\n3,4\n")
    tab.sees("2 rows, 2 columns")


def test_jobs_are_searched_and_deleted_and_back_returns_to_the_same_place(tab):
    titles = [f"wave {n}" for n in range(40)] + ["pilot"]
    jobs = [{"kind": "prevalence", "request": small() | {"title": title}} for title in titles]
    tab.api.post("/v1/batches", json={"jobs": jobs}, headers={"Prefer": "wait=60"})
    links = tab.page.locator(".listing a")
    tab.page.set_viewport_size(PHONE)
    tab.open("?view=jobs")
    tab.fill("Search by title", "wave")
    tab.page.wait_for_url("**search=wave")
    expect(links.first).to_have_text("wave 39")
    tab.press("Older")
    expect(links).to_have_count(15)
    links.last.scroll_into_view_if_needed()
    place = tab.page.evaluate("scrollY")
    links.last.click()
    expect(tab.page.locator("#finding")).to_be_visible()

    tab.page.evaluate("history.back()")
    expect(links).to_have_count(15)
    expect(tab.control("Search by title")).to_have_value("wave")
    assert tab.page.evaluate("scrollY") == place > 0
    tab.press("Delete wave 0")
    tab.press("Delete for good")
    expect(links).to_have_count(14)
    assert tab.api.get("/v1/jobs?search=wave 0").json()["items"] == []


def test_a_link_follows_a_job_that_is_running_cancelled_or_gone(tab):
    job = tab.api.submit(LOGLINEAR, ENDLESS | {"bootstrap": 80_000})
    try:
        tab.open(f"?job={job}")
        tab.sees("the job goes on")
        assert tab.barriers() == []
        tab.press("Cancel")
        tab.sees("This job was cancelled.")
        assert tab.api.read(job)["status"] == "cancelled"
    finally:
        tab.api.delete(f"/v1/jobs/{job}")
    tab.page.reload()
    tab.is_at("This job is gone")


def test_a_link_to_a_running_job_turns_into_its_report(tab):
    job = tab.api.job(PREVALENCE, small())
    address = f"**/v1/jobs/{job['id']}"
    earlier = job | {"status": "running", "progress": 0.4, "finished_at": None, "result": None}
    tab.page.route(address, lambda route: route.fulfill(json=earlier))
    tab.open(f"?job={job['id']}")
    tab.sees("Running, 40%")
    tab.page.unroute(address)
    expect(tab.page.locator("#finding")).to_be_visible()


def test_a_failed_job_says_why_and_opens_with_its_fault_beside_the_field(tab):
    dataset = tab.api.upload(b"answer,w\n" + b"1,1\n0,-1\n" * 10)["id"]
    job = tab.api.job(PREVALENCE, of_rows({"dataset_id": dataset}, weights="w"))
    tab.open(f"?job={job['id']}")
    tab.sees(job["error"]["detail"])
    tab.follow("Change and run again")
    expect(tab.fault_of("Weights")).to_contain_text(job["error"]["detail"])


def test_the_banner_goes_when_the_server_is_back(tab):
    tab.open("?view=data")
    tab.page.context.set_offline(True)
    tab.follow("Jobs")
    expect(tab.page.get_by_role("alert")).to_contain_text("The server does not answer.")
    tab.page.context.set_offline(False)
    tab.sees("There are no jobs yet.")
    expect(tab.page.get_by_role("alert")).to_be_hidden()


def test_a_report_keeps_its_labels_as_text_and_offers_its_files(tab, tmp_path):
    job = tab.api.job(LOGLINEAR, CASES["hostile loglinear"][1])["id"]
    tab.page.set_viewport_size(PHONE)
    tab.open(f"?job={job}")
    expect(tab.page.locator("#table-prevalence")).to_contain_text(HOSTILE[1])
    tab.press("Downloads")
    for name in "prevalence.csv", "figure-1.svg", "report.html":
        with tab.page.expect_download() as download:
            tab.press(name)
        download.value.save_as(tmp_path / name)
        address = "report" if name == "report.html" else f"files/{name}"
        assert (tmp_path / name).read_bytes() == tab.api.get(f"/v1/jobs/{job}/{address}").content
    assert tab.fits()

    tab.page.emulate_media(media="print")
    expect(tab.page.get_by_role("button")).to_have_count(0)
    expect(tab.page.locator("#methods")).to_be_visible()

    # Saved, it stands alone, and its policy lets its own stylesheet through.
    tab.page.goto((tmp_path / "report.html").as_uri())
    expect(tab.page.locator(".finding")).to_have_css("border-radius", "6px")


def test_each_screen_passes_axe_and_fits_a_phone(tab):
    def check():
        assert tab.barriers() == []
        assert tab.fits()

    tab.page.set_viewport_size(PHONE)
    tab.open()
    check()
    tab.follow("Prevalence")
    tab.press("Run")
    tab.sees("This is needed.")
    check()
    tab.follow("Open an example")
    tab.sees("Ready to run.")
    tab.page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    tab.control("Answers").click()
    check()
    tab.page.keyboard.press("Escape")
    tab.run()
    tab.press("Downloads")
    tab.sees("tables.xlsx")
    check()
    for place in "Jobs", "Data", "benefits.csv (example)":
        tab.follow(place)
        tab.is_at(place)
        check()


def test_only_the_pages_own_files_are_served(api):
    for name in "index.html", "..%2Fbrowser.py", "form":
        assert api.get(f"/static/{name}").status_code == 404
    assert "script-src 'self';" in api.get("/").headers["content-security-policy"]
