from tests.design_cases import run
from tests.notices.catalogue import never_raised
from veilstat.notices import subgroups


def test_every_warning_is_raised():
    cells = [("tax", "direct", 20), ("tax", "dice", 20), ("theft", "dice", 20)]
    cells += [("theft", "direct", 3), ("vote", "direct", 3), ("vote", "dice", 20)]
    rows = [(item, arm, person % 2) for item, arm, size in cells for person in range(size)]
    columns = dict(zip(("item", "arm", "y"), map(list, zip(*rows, strict=True)), strict=True))
    result = run(
        "prevalence",
        columns,
        response="y",
        design={"type": "direct"},
        by=["item", "arm"],
        reference="direct",
        clusters="arm",
    )
    assert never_raised(subgroups, result.warnings) == []
