import numpy as np

from tests.design_cases import run
from tests.notices.catalogue import never_raised
from tests.oracles.designs import DESIGNS, DIRECT, FORCED
from veilstat.notices import planning
from veilstat.randomized.simulation import Study

LIST = {"type": "list", "control_items": 3, "control_variance": 0.6}
SCRAMBLED = {"type": "scrambled", "multiplier": {"mean": 1, "sd": 0.5}}


def test_every_warning_is_raised(monkeypatch):
    def losing_an_end(*given, **named):
        refits = refit(*given, **named)
        refits.ends[0, 0, 0] = np.nan
        return refits

    refit = Study.run
    monkeypatch.setattr(Study, "run", losing_an_end)
    truth = {"prevalence": [0.1, 0.2, 0.15, 0.3], "odds_ratios": {"CD": 30}, "theta": 0.15}
    results = [
        run("power", design=FORCED, n=3, power=0.99, privacy_limit={"p_trait_if_answer": 0.3}),
        run("power", design=DIRECT, n=20, prevalence=0.2, null_prevalence=0.1, evasion_rate=0.1),
        run("power", design=SCRAMBLED, n=10, amount={"mean": 2, "sd": 3}),
        run("power", design=DESIGNS["kuk, 3 draws"][0], power=0.8, prevalence=0.15),
        run("power", design=LIST, power=0.8, prevalence=0.15),
        run("simulation", design=FORCED, truth=truth, terms=["A:B"], n=5000, surveys=40, seed=1),
    ]
    assert never_raised(planning, [each for result in results for each in result.warnings]) == []
