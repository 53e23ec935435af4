"""How often the test of a difference rejects a true null: `python -m benchmarks.true_nulls`."""

import numpy as np

from veilstat.randomized.designs import Responses, Transitions
from veilstat.randomized.prevalence.intervals import by_likelihood
from veilstat.randomized.prevalence.tabulation import tabulate

YES = {"direct": (0.0, 1.0), "forced": (1 / 6, 11 / 12), "crosswise": (0.8, 0.2)}
"""The chance of a yes without the trait and with it."""
PAIRS = [
    (("direct", "direct"), (100, 100)),
    (("direct", "direct"), (500, 500)),
    (("forced", "forced"), (100, 100)),
    (("forced", "forced"), (500, 500)),
    (("crosswise", "crosswise"), (500, 500)),
    (("direct", "crosswise"), (300, 600)),
    (("direct", "crosswise"), (769, 2310)),
    (("direct", "forced"), (30, 3000)),
]
PREVALENCES = 0.005, 0.02, 0.05, 0.1, 0.3, 0.5
BATCHES, SURVEYS = 4, 2000


def rejected(
    rng: np.random.Generator, designs: tuple[str, str], sizes: tuple[int, int], prevalence: float
) -> float:
    """The share of a batch of surveys, whose groups are fitted as the domains of one table."""
    yes = np.array(list(YES.values()))
    groups = np.tile([list(YES).index(each) for each in designs], SURVEYS)
    people = np.tile(sizes, SURVEYS)
    yeses = rng.binomial(people, yes[groups] @ [1 - prevalence, prevalence])
    counts = np.column_stack([people - yeses, yeses]).astype(float)
    domains, answers = counts.nonzero()
    design = Transitions(np.stack([1 - yes, yes], axis=1), None)
    responses = Responses(design, groups[domains], answers)
    table = tabulate(responses, domains, frequencies=counts[domains, answers])
    first = np.arange(0, len(groups), 2)
    return float(np.mean(by_likelihood(table, 0.95).differences(first + 1, first, 0.95)[1] < 0.05))


def main() -> None:
    rng = np.random.default_rng(1)
    for designs, sizes in PAIRS:
        cells = [", ".join(f"{name} {n:,}" for name, n in zip(designs, sizes, strict=True))]
        for prevalence in PREVALENCES:
            shares = [rejected(rng, designs, sizes, prevalence) for _ in range(BATCHES)]
            cells.append(f"{100 * np.mean(shares):.1f}")
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
