"""What the reports of several kinds say about the design, the sample and the software."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from veilstat.randomized.designs import RATES as RATE_KINDS
from veilstat.reports.document import Column, Row, Table
from veilstat.reports.wording import counted, listed, named, plain, short, short_percent
from veilstat_schemas.analysis import AnalysisResult
from veilstat_schemas.data import RowCount
from veilstat_schemas.designs import DesignEcho, ListExperiment
from veilstat_schemas.sampling import SamplingSummary

MISCODED = (
    "Some answers are far from what the design can produce. Check the coding and the design before "
    "using any figure."
)
COMPLIANCE = "The analysis assumes that everybody followed the instructions."
RATES = {
    "harmless_rate": "the yes-rate of the harmless question",
    "honesty": "the share of people with the trait who answer honestly",
    "one_sayers": "the share who always give the safe answer",
    "cheaters": "the share of cheaters",
    "prevalence_with_cheaters": "the prevalence if all cheaters have the trait",
    "inattentive": "the share who answer at random",
    "floor": "the share who say 0 among carriers with no control item",
    "ceiling": "the share who hide the trait among carriers with every control item",
    "top_coded": "the share who give the top count whatever the truth",
    "self_protection": "the share who answer self-protectively",
}
_REPLICATES = {
    "brr": "balanced repeated replication",
    "fay": "Fay’s method",
    "jk1": "the delete-one jackknife, JK1",
    "jk2": "the paired jackknife, JK2",
    "jkn": "the stratified jackknife, JKn",
    "successive_differences": "successive-difference replication",
    "bootstrap": "the bootstrap",
    "other": "a method that the request did not name",
}
_AMONG = {"non_cheaters": "cheat", "non_one_sayers": "always give the safe answer"}
_MOST_VALUES = 32
_DESIGNS = {
    "direct": "direct questioning",
    "warner": "Warner’s design",
    "mangat": "Mangat’s design",
    "kuk": "Kuk’s card design",
    "forced": "a forced-response design",
    "forced_categories": "a forced-response design with several categories",
    "unrelated": "an unrelated-question design",
    "unrelated_unknown": "an unrelated-question design with an unknown harmless rate",
    "extended_crosswise": "an extended crosswise design",
    "anchored_crosswise": "a crosswise design with an anchor question",
    "lie_detector": "the stochastic lie detector",
    "cheater_detection": "a cheater-detection design",
    "custom": "a randomized-response design",
    "matrix": "a randomized-response design with a given misclassification matrix",
    "by_group": "designs that differ by subsample",
    "per_row": "randomization probabilities that differ by respondent",
    "joint": "several randomized questions on one trait",
    "scrambled": "a scrambled-response design",
}
_PARAMETERS = {
    "p_forced_yes": "P(forced yes)",
    "p_forced_no": "P(forced no)",
    "p_forced": "P(forced answer)",
    "p_yes_if_yes": "P(yes | trait)",
    "p_yes_if_no": "P(yes | no trait)",
    "p_harmless_yes": "P(yes to the harmless question)",
    "anchor_p_harmless_yes": "P(yes to the anchor’s harmless question)",
    "anchor_prevalence": "P(the anchor’s trait)",
    "p_sensitive": "P(sensitive question or statement)",
    "p_replaced": "P(replacement)",
    "p_scrambled": "P(scrambled amount)",
    "p_true_amount": "P(true amount)",
    "addend": "addend",
    "designs": "designs",
    "draws": "draws",
    "multiplier": "multiplier",
    "questions": "questions",
    "replacement": "replacement",
}


def design_in_words(design: BaseModel) -> str:
    """Such as "a forced-response design (P(forced yes) = 0.1; P(forced no) = 0.1)"."""
    if isinstance(design, ListExperiment):
        return _list_in_words(design)
    fields = design.model_dump(exclude_none=True)
    name = _DESIGNS.get(fields["type"], f"a {plain(fields['type'])} design")
    parameters = _parameters(fields) if fields["type"] != "per_row" else ""
    return f"{name} ({parameters})" if parameters else name


def _list_in_words(design: ListExperiment) -> str:
    items = counted(design.control_items, "control item")
    if design.second_list:
        second = design.second_control_items or design.control_items
        items += f" on the first list and {second} on the second"
    if design.has_several_items:
        items += f", and one short list for {len(design.group_names) - 1} sensitive items"
    direct = f", and a direct question ({named(design.direct)})" if design.direct else ""
    return f"a {'double ' * bool(design.second_list)}list experiment with {items}{direct}"


def designs_in_words(questions: Sequence[str], designs: Sequence[BaseModel]) -> str:
    asked: dict[str, list[str]] = {}
    for question, design in zip(questions, designs, strict=True):
        asked.setdefault(design_in_words(design), []).append(named(question))
    if len(asked) == 1:
        return next(iter(asked))
    return listed((f"{words} for {listed(own)}" for words, own in asked.items()), most=16)


def _parameters(fields: Mapping[str, Any]) -> str:
    return "; ".join(
        f"{_PARAMETERS.get(name, f'P({plain(name[2:])})')} = {_value(value)}"
        for name, value in fields.items()
        if (name in _PARAMETERS or name.startswith("p_"))
        and name != "p_answer_if_class"
        and (name, value) != ("draws", 1)
    )


def _value(value: Any) -> str:
    if isinstance(value, list):
        return listed(map(_value, value), _MOST_VALUES)
    if not isinstance(value, dict):
        return short(value)
    if isinstance(value.get("type"), str):
        return f"{plain(value['type'])} [{_parameters(value)}]".removesuffix(" []")
    if set(value) == {"mean", "sd"}:
        return f"mean {_value(value['mean'])} with SD {_value(value['sd'])}"
    return listed(f"{_value(each)} in group {named(group)}" for group, each in value.items())


def design_table(designs: Iterable[tuple[str, DesignEcho]], of: str = "Question") -> Table:
    """Each design's misclassification matrices, once for all that share them."""
    sharing: dict[str, tuple[DesignEcho, list[str]]] = {}
    for name, design in designs:
        sharing.setdefault(design.model_dump_json(), (design, []))[1].append(name)
    rows: list[Row] = [
        {
            "of": "all" if len(sharing) == 1 and len(names) > 1 else ", ".join(names),
            "design": plain(design.type),
            "group": each.group if len(design.matrices) > 1 else "",
            "true_class": true_class,
            "answer": answer,
            "probability": each.matrix[row][column],
        }
        for design, names in sharing.values()
        for each in design.matrices
        for column, true_class in enumerate(design.classes)
        for row, answer in enumerate(design.answers)
    ]
    columns = [
        Column("of", of or None),
        Column("design", "Design"),
        Column("group", "Group" if any(row["group"] for row in rows) else None),
        Column("true_class", "True status"),
        Column("answer", "Answer"),
        Column("probability", "Probability", short),
    ]
    title = "The design as it was understood: the chance of each answer, given the truth"
    return Table("design", title, columns, rows)


def evasion_in_words(rates: Iterable[float], evaders: str, design: DesignEcho) -> str:
    """Such as "10% of all respondents gave the safe answer whatever the device said"."""
    who = "all respondents" if evaders == "anyone" else "those with the trait"
    how = "answered at random" if design.evasive_answer is None else "gave the safe answer"
    whatever = "the truth" if design.type == "direct" else "the device said"
    return f"{listed(map(short_percent, rates), 20)} of {who} {how} whatever {whatever}"


def trait_in_words(response: str | Sequence[str] | None) -> str:
    """What a prevalence is of. A joint design asks about one trait in several columns."""
    if response is None:
        return "the trait"
    if isinstance(response, str):
        return named(response)
    return f"the trait behind {listed(map(named, response))}"


def among_in_words(designs: Sequence[DesignEcho]) -> str:
    """Whom a model's prevalences describe, to follow the word "prevalence". Empty for everybody."""
    groups = {RATE_KINDS[each.nuisance].among if each.nuisance else "everybody" for each in designs}
    if groups == {"everybody"}:
        return ""
    words = " or ".join(_AMONG[each] for each in sorted(groups - {"everybody"}))
    if len(groups) > 1:
        return f" (among those who do not {words}, where the design estimates how many do)"
    return f" among those who do not {words}"


def sample_in_words(rows: int, sampling: SamplingSummary | None) -> str:
    """Rows in clusters may be one person's answers, so they are not called respondents."""
    if sampling is None or sampling.clusters is None:
        return counted(rows, "respondent")
    clusters = counted(sampling.clusters_used or sampling.clusters, "cluster")
    return f"{counted(rows, 'response')} in {clusters}"


def answers_in_words(rows: int, sampling: SamplingSummary | None) -> str:
    if sampling is None or sampling.clusters is None:
        return f"the answers of {counted(rows, 'respondent')}"
    return counted(rows, "response")


def sampling_in_words(sampling: SamplingSummary | None, subject: str = "The analysis") -> str:
    if sampling is None:
        return ""
    parts = [
        sampling.weighted and "sampling weights",
        sampling.strata > 1 and counted(sampling.strata, "stratum", "strata"),
        sampling.clusters and counted(sampling.clusters, "cluster"),
        sampling.finite_population and "a finite population",
    ]
    design = listed(part for part in parts if isinstance(part, str)) or "the sampling design"
    df = counted(sampling.degrees_of_freedom, "design degree")
    if (replicates := sampling.replicates) is None:
        return f"{subject} allowed for {design}, with linearised variances on {df} of freedom."
    centre = "the full sample’s estimate" if replicates.mse else "the replicates’ mean"
    scale = f"scaled by {short(replicates.scale)}" if replicates.scale else "scaled one by one"
    return (
        f"{subject} allowed for {design}, with variances from {replicates.count:,} replicate "
        f"weights ({_REPLICATES[replicates.type]}; squared deviations from {centre}, {scale}) on "
        f"{df} of freedom."
    )


def rows_in_words(rows: RowCount | None, of: str = "") -> str:
    if rows is None or not rows.dropped:
        return ""
    reasons = "; ".join(f"{each.reason}: {each.rows:,}" for each in rows.dropped)
    return f"Of {rows.given:,} rows{of}, {rows.given - rows.used:,} were left out ({reasons})."


def software(result: AnalysisResult, seed: int | None = None) -> str:
    with_seed = "" if seed is None else f", with seed {seed}"
    return f"The analysis was run in veilstat {result.engine_version}{with_seed}."


def cautions(result: AnalysisResult, by_code: Mapping[str, str]) -> str:
    return " ".join(text for code, text in by_code.items() if warned(result, code))


def warned(result: AnalysisResult, *codes: str) -> bool:
    return any(warning.code in codes for warning in result.warnings)
