"""Each kind of analysis from a file or typed counts to its report, with the API's numbers."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser.tab import EXAMPLES, PHONE
from tests.reports.cases import CASES, HOSTILE
from tests.requests import CSV, KUK, example, impute, of_rows
from veilstat.analyses.registry import KINDS

DICE = {"type": "forced", "p_forced_yes": 1 / 6, "p_forced_no": 1 / 12}
DESIGN = "What did the respondent do?"


def start(tab, analysis, file=None):
    """From the first page to the form. Gives the data, as a request names it."""
    tab.open()
    data = None
    if file:
        tab.upload(EXAMPLES / file)
        tab.is_at(file)
        data = {"dataset_id": tab.parameter("dataset")}
    tab.follow(analysis)
    tab.is_at(analysis)
    return data


def give_dice(tab, within=None, label=DESIGN):
    if within:
        tab.select(label, "Forced response", within)
    else:
        tab.press("Forced response")
    tab.fill("Chance of being told to say yes", "1/6", within)
    tab.fill("Chance of being told to say no", "1/12", within)


def runs_as(tab, kind, request, parent=None):
    """The form's job has the result of this request, and the page shows that job's finding."""
    job = tab.run()
    assert job["result"] == tab.api.run(KINDS[kind].path.format(id=parent), request)
    return job["result"]


def shows_percent(tab, share):
    expect(tab.page.locator("#finding")).to_contain_text(f"{share:.1%}")


def test_a_prevalence_from_an_export_whose_codes_need_a_meaning(tab):
    data = start(tab, "Prevalence", "qualtrics-export.csv")
    tab.pick("Answers", "Q4")
    give_dice(tab)
    expect(tab.page.get_by_role("row", name="With the trait")).to_contain_text("91.67%")
    expect(tab.fault_of("Answers")).to_contain_text("What the answer codes mean")
    tab.pick("Meaning of 1", "yes")
    tab.pick("Meaning of 2", "no")
    tab.sees("Ready to run.")
    expect(tab.fault_of("Answers")).to_have_count(0)
    data["mapping"] = {"1": "yes", "2": "no"}
    result = runs_as(tab, "prevalence", {"data": data, "response": "Q4", "design": DICE})
    shows_percent(tab, result["prevalence"][0]["estimate"])


def test_a_prevalence_from_typed_counts_by_keyboard_alone(tab):
    keyboard = tab.page.keyboard

    def tab_to(locator):
        for _ in range(40):
            keyboard.press("Tab")
            if locator.evaluate("node => node === document.activeElement"):
                return
        pytest.fail(f"The Tab key never reaches {locator}")

    tab.open()
    tab_to(tab.page.get_by_role("link", name="Prevalence", exact=True))
    keyboard.press("Enter")
    tab_to(tab.page.get_by_role("radio", name="Dataset"))
    keyboard.press("ArrowRight")
    tab_to(tab.page.get_by_role("button", name="Crosswise").first)
    keyboard.press("Enter")
    keyboard.type("25%")
    tab_to(tab.control("Count: Different (0)"))
    keyboard.type("350")
    keyboard.press("Tab")
    keyboard.type("1,150\n")
    expect(tab.page.locator("#finding")).to_contain_text("0.0%")
    sent = tab.api.read(tab.parameter("job"))["request"]
    assert sent["counts"] == {"0": 350, "1": 1150}
    assert sent["design"]["p_harmless_yes"] == 0.25


def test_counts_of_groups_are_pasted_as_a_block(tab):
    start(tab, "Prevalence")
    tab.page.get_by_role("radio", name="Typed counts").check()
    tab.press("more designs")
    tab.press("Extended crosswise")
    for row, (group, chance) in enumerate([("A", "0,2"), ("B", "0.8")]):
        tab.page.get_by_label("Group", exact=True).nth(row).fill(group)
        tab.fill(f"Chance of {group}", chance)
    tab.paste("Group A: Different (0)", "170\t310\r\n330\t190\r\n")
    design = {"type": "extended_crosswise", "p_harmless_yes": {"A": 0.2, "B": 0.8}}
    counts = {"A": {"0": 170, "1": 330}, "B": {"0": 310, "1": 190}}
    runs_as(tab, "prevalence", {"design": design, "counts": counts})


def test_a_list_experiment_from_a_file_and_from_counts(tab):
    data = start(tab, "Prevalence", "list-experiment.csv")
    tab.pick("Answers", "count")
    tab.press("List experiment")
    tab.pick("Arm", "long_list")
    tab.fill("Items on the short list", 4)
    design = {"type": "list", "control_items": 4, "group": "long_list"}
    runs_as(tab, "prevalence", {"data": data, "response": "count", "design": design})

    tab.follow("Change and run again")
    tab.page.get_by_role("radio", name="Typed counts").check()
    tab.fill("Items on the short list", 1)
    expect(tab.group("Counts").get_by_role("textbox")).to_have_count(6)
    tab.paste("Short list (0): 0", "60\t50\n40\t38\n\t12")
    counts = {"0": {"0": 60, "1": 40}, "1": {"0": 50, "1": 38, "2": 12}}
    runs_as(tab, "prevalence", {"design": {"type": "list", "control_items": 1}, "counts": counts})


def test_a_loglinear_model_from_a_pasted_table(tab):
    request = example("loglinear") | {"design": DICE}
    start(tab, "Several questions at once")
    tab.page.get_by_role("radio", name="Typed counts").check()
    give_dice(tab)
    lines = ["\t".join([*profile, str(n)]) for profile, n in request["counts"].items()]
    tab.page.get_by_role("textbox", name="Typed counts").fill("\n".join(lines))
    result = runs_as(tab, "loglinear", request)
    shows_percent(tab, result["self_protection"][0]["estimate"])


def test_a_regression_on_some_rows_and_a_new_column(tab):
    data = start(tab, "Regression", "benefits.csv")
    tab.unfold("Rows, missing values")
    tab.press("+ Column", tab.group("Use only some rows"))
    tab.pick("Column", "region")
    tab.pick("Values to keep", "south", "west")
    tab.press("+ New column")
    new = tab.group("New columns")
    tab.fill("New column", "band", new)
    tab.select("Made by", "Cut a number into bands", new)
    tab.pick("Column", "age", within=new)
    tab.fill("Breaks", "30, 50")
    tab.pick("Answers", "worked")
    give_dice(tab)
    tab.pick("Predictors", "band")
    tab.press("+ Power or reference level")
    tab.pick("Column", "sex")
    tab.pick("Reference level", "woman")
    data["where"] = {"region": ["south", "west"]}
    data["derive"] = {"band": {"cut": "age", "breaks": [30, 50]}}
    predictors = ["band", {"column": "sex", "reference": "woman"}]
    request = {"data": data, "response": "worked", "design": DICE, "predictors": predictors}
    runs_as(tab, "regression", request)


def test_a_correlation(tab):
    data = start(tab, "Correlation", "benefits.csv")
    tab.pick("Column", "worked", within=tab.group("Variable 1"))
    give_dice(tab, tab.group("Variable 1"))
    tab.pick("Column", "age", within=tab.group("Variable 2"))
    variables = [{"column": "worked", "design": DICE}, {"column": "age"}]
    runs_as(tab, "correlation", {"data": data, "variables": variables})


def test_a_comparison(tab):
    data = start(tab, "Compare models", "benefits.csv")
    questions = ["worked", "odd_jobs", "healthier"]
    tab.pick("Questions", *questions)
    give_dice(tab, tab.group("Table 1"), "Design 1")
    tab.unfold("More options")
    tab.fill("Bootstrap replicates", 19)
    tab.fill("Seed", 1)
    table = {"data": data, "questions": questions, "design": DICE}
    runs_as(tab, "comparison", {"tables": [table], "bootstrap": 19, "seed": 1})


def test_a_plan(tab):
    start(tab, "Sample size and power")
    give_dice(tab)
    tab.fill("Expected prevalence", "10%")
    tab.fill("Power", 0.8)
    result = runs_as(tab, "power", {"design": DICE, "prevalence": 0.1, "power": 0.8})
    expect(tab.page.locator("#finding")).to_contain_text(f"{result['plans'][0]['n']:,}")


def test_a_simulation(tab):
    start(tab, "Simulation study")
    give_dice(tab)
    tab.fill("Prevalence of each trait", "0.2 0.3")
    tab.fill("Sample size", 500)
    tab.fill("Surveys to draw", 20)
    tab.unfold("More options")
    tab.fill("Seed", 1)
    truth = {"prevalence": [0.2, 0.3]}
    runs_as(tab, "simulation", {"design": DICE, "truth": truth, "n": 500, "surveys": 20, "seed": 1})


def test_an_imputation_and_then_an_analysis_of_it(tab):
    main = start(tab, "Imputation", "main-survey.csv")
    tab.upload(EXAMPLES / "validation-survey.csv", 1)
    expect(tab.control("Validation survey")).to_have_value("validation-survey.csv")
    tab.pick("Sensitive variable", "partners")
    tab.pick("Covariates", "age")
    tab.unfold("Model")
    tab.fill("Nests", 10)
    tab.unfold("More options")
    tab.fill("Seed", 1)
    validation = {"dataset_id": tab.api.get("/v1/datasets").json()["items"][0]["id"]}
    request = {"main": main, "validation": validation, "variable": "partners"}
    runs_as(tab, "imputation", request | {"covariates": ["age"], "nests": 10, "seed": 1})

    imputation = tab.parameter("job")
    tab.follow("Analyse an imputation")
    tab.pick("Outcome", "partners_corrected")
    runs_as(tab, "pooled_analysis", {"outcome": "partners_corrected"}, imputation)


def test_pooling_pasted_estimates(tab):
    start(tab, "Pool your own estimates")
    tab.select("Rule", "Ordinary missing data (Rubin)")
    tab.page.get_by_role("radio", name="Standard errors").check()
    tab.page.get_by_role("textbox", name="Standard errors").fill("1\n1.1\n0.9")
    # A comma that could be a decimal mark or a separator is refused, and not guessed at.
    tab.fill("Estimates", "14,8\n15.6\n15.1")
    expect(tab.fault_of("Estimates")).to_contain_text("“14,8”")
    tab.fill("Estimates", "14.8\n15.6\n15.1")
    request = {"rule": "rubin", "estimates": [14.8, 15.6, 15.1], "standard_errors": [1, 1.1, 0.9]}
    runs_as(tab, "pooling", request)


def test_a_fault_shows_beside_its_field_and_nothing_is_queued(tab):
    start(tab, "Prevalence", "students.csv")
    tab.sees("Still needed")
    expect(tab.page.locator(".fault:visible")).to_have_count(0)
    tab.press("Run")
    expect(tab.fault_of(DESIGN)).to_have_text("This is needed.")

    give_dice(tab)
    tab.pick("Answers", "cheated")
    tab.fill("Chance of being told to say no", 25)
    expect(tab.fault_of("Chance of being told to say no")).to_contain_text("equal to 1")
    tab.fill("Chance of being told to say no", 0.1)
    tab.unfold("Weights and sampling")
    tab.fill("Weights", "wieght")
    tab.page.keyboard.press("Tab")
    tab.unfold("Weights and sampling")
    tab.press("Run")
    expect(tab.fault_of("Weights")).to_contain_text("wieght")
    expect(tab.control("Weights")).to_be_focused()
    assert tab.api.get("/v1/jobs").json()["items"] == []


def test_each_example_is_one_click_away_and_ready_to_run(tab):
    tab.page.set_viewport_size(PHONE)
    tab.open()
    examples = tab.page.get_by_role("link", name="Example")
    expect(examples).to_have_count(len(KINDS))
    for place in range(len(KINDS)):
        examples.nth(place).click()
        tab.sees("Ready to run.")
        tab.page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        assert tab.fits(), tab.page.url
        tab.page.go_back()
    names = [each["name"] for each in tab.api.get("/v1/datasets").json()["items"]]
    assert len(names) == len(set(names)) == 4


def test_a_job_is_changed_and_run_again_and_back_finds_the_form_as_it_was(tab):
    request = {"design": KUK, "counts": {"0": 100, "1": 50}, "evasion_rates": [], "level": 0.9}
    tab.open(f"?job={tab.api.job('/v1/rr/prevalence', request)['id']}")
    tab.follow("Change and run again")
    tab.fill("Count: Red (1)", 60)
    runs_as(tab, "prevalence", request | {"counts": {"0": 100, "1": 60}})
    tab.page.go_back()
    expect(tab.control("Count: Red (1)")).to_have_value("60")


def test_a_job_whose_dataset_was_erased_asks_for_another(tab):
    dataset = tab.api.upload(CSV)["id"]
    job = tab.api.job("/v1/rr/prevalence", of_rows({"dataset_id": dataset}))
    tab.api.delete(f"/v1/datasets/{dataset}")
    tab.api.upload(CSV, name="again.csv")
    tab.open(f"?new=prevalence&from={job['id']}")
    tab.sees("Still needed: Dataset")
    tab.sees("The dataset that this used was erased.")
    tab.pick("Dataset", "again.csv")
    assert tab.run()["result"] == job["result"]


def test_a_pooled_analysis_is_changed_on_the_same_imputation(tab):
    parent = impute(tab.api)["id"]
    request = example("pooled_analysis")
    tab.open(f"?job={tab.api.job(f'/v1/imputations/{parent}/analyses', request)['id']}")
    tab.follow("Change and run again")
    tab.select("Model", "Poisson")
    runs_as(tab, "pooled_analysis", request | {"model": "poisson"}, parent)


_READ_BACK = """async (requests) => {
  const { kindNamed } = await import("./static/catalogue.js");
  const { makeForm } = await import("./static/form/form.js");
  const read = [];
  for (const [kind, request] of requests) {
    const form = makeForm((await kindNamed(kind)).request, request, { columns: () => [] });
    await form.loaded();
    read.push(form.read());
  }
  return JSON.stringify(read);
}"""


def test_a_form_gives_back_the_request_that_it_was_opened_with(tab):
    """Or else "change and run again" would change more than was asked."""
    dataset = tab.api.upload(CSV)["id"]

    def stored(part):
        if isinstance(part, list):
            return list(map(stored, part))
        if not isinstance(part, dict):
            return part
        if isinstance(part.get("columns"), dict) and "type" not in part:
            return {"dataset_id": dataset} | {k: v for k, v in part.items() if k != "columns"}
        return {name: stored(each) for name, each in part.items()}

    coding = {
        "dataset_id": dataset,
        "where": {"age": [{"min": 18}, 7, "07"]},
        "derive": {"x": {"choose": {"1": "a"}, "by": "b"}, "y": {"sum": ["a", "b"]}},
        "mapping_by_column": {"a": {"1": True, "2": 0, "3": None, "4": "4"}},
        "missing": [-99, "refused"],
    }
    replicates = {"type": "fay", "rho": 0.3, "columns": {"prefix": "w", "count": 8}}
    awkward = of_rows(coding, by=["a", "b"], reference={"a": 1}, weights="w")
    cases = [*CASES.values(), ("prevalence", awkward | {"replicate_weights": replicates})]
    cases = [(kind, json.loads(json.dumps(stored(request)))) for kind, request in cases]
    tab.open()
    for (kind, request), read in zip(
        cases, json.loads(tab.page.evaluate(_READ_BACK, cases)), strict=True
    ):
        model = KINDS[kind].request
        assert model.model_validate(read).model_dump() == model.model_validate(request).model_dump()


def test_a_column_is_found_among_five_thousand_and_its_name_stays_text(tab):
    names = [f"v{number}" for number in range(4999)] + [HOSTILE[1]]
    header = ",".join('"' + name.replace('"', '""') + '"' for name in names)
    rows = [",".join([str(row % 2)] * 5000) for row in range(10)]
    dataset = tab.api.upload("\n".join([header, *rows]).encode(), name=HOSTILE[1])["id"]
    tab.page.set_viewport_size(PHONE)
    tab.open(f"?dataset={dataset}")
    tab.is_at(HOSTILE[1])
    tab.sees("The first 50 of 5,000 columns")
    tab.fill("Find a column", "script")
    expect(tab.page.get_by_role("rowheader")).to_have_text([HOSTILE[1]])
    assert tab.fits()

    tab.follow("Prevalence")
    tab.control("Answers").click()
    tab.sees("4,950 more")
    tab.page.keyboard.type("alert\n")
    give_dice(tab)
    assert tab.fits()
    assert tab.run()["request"]["response"] == HOSTILE[1]
