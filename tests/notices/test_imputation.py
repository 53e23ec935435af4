import numpy as np

import veilstat
from tests.imputation.cases import FEW, PAPER, analyse, impute, surveys
from tests.notices.catalogue import never_raised
from veilstat.notices import imputation
from veilstat_schemas.pooling import PoolingRequest

MAIN, VALIDATION = surveys(400, 200)
ROW = np.arange(400)


def gappy():
    main = MAIN.assign(
        partners=np.select([ROW == 0, ROW == 1], [np.nan, 800], MAIN.partners),
        sex=MAIN.sex.mask(ROW == 2),
        weight=MAIN.weight.mask(ROW == 3),
        marital=MAIN.marital.mask(ROW > 380, "engaged"),
        wave=1,
        town=np.where(ROW < 8, "port", "hill"),
        code=ROW,
    )
    validation = VALIDATION.query("age < 55").assign(educ=12, wave=1)
    covariates = ["age", "educ", "marital", "wave", "town"]
    return impute(main, validation, covariates=covariates, keep=["code"], weights="weight", **FEW)


def test_every_warning_is_raised():
    rare = MAIN.assign(partners=np.where(MAIN.sex == "male", MAIN.partners, ROW == 0))
    rare.loc[rare.query("sex == 'female'").index[0], "partners"] = 1
    lone = MAIN.assign(school=np.where(MAIN.sex == "male", 0, 1 + ROW % 20))
    split = MAIN.assign(partners=MAIN.partners % 5 + 30 * (MAIN.stratum % 4), site=MAIN.stratum % 4)
    uneven = MAIN.assign(sex=np.where(ROW < 30, "few", "many"))
    blind = impute(
        MAIN,
        VALIDATION.drop(columns="weight"),
        keep=["weight"],
        correlation=0.8,
        draw="conditional",
        **FEW,
    )
    clustered = impute(lone, clusters="school", **FEW)
    separated = {"model": "logistic", "at_least": 45, "predictors": ["marital"]}
    linear = {"model": "linear", "outcome": "partners_corrected"}
    results = [
        gappy().result,
        impute(uneven, **FEW).result,
        blind.result,
        clustered.result,
        impute(rare, covariates=[], **FEW).result,
        impute(split, by=None, covariates=[], clusters="site", **FEW).result,
        impute(MAIN, VALIDATION, **PAPER, by=None, **FEW).result,
        impute(
            MAIN, VALIDATION, family="poisson", correlation=0.95, sensitivity=[0, 0.4], **FEW
        ).result,
        analyse(blind, **linear, predictors=["weight"]),
        analyse(blind, **linear, predictors=[{"interaction": ["age", "educ"]}]),
        analyse(blind, outcome="partners_perturbed", **separated),
        analyse(blind, outcome="partners_perturbed", **separated | {"at_least": 25}),
        analyse(blind, outcome="partners_perturbed", **separated | {"at_least": 300}),
        analyse(blind, outcome="partners_perturbed", at_least=0),
        analyse(blind, outcome="partners_perturbed", at_least=900),
        analyse(clustered, outcome="partners_perturbed", by="sex"),
        analyse(
            impute(uneven, keep=["weight"], **FEW),
            model="linear",
            outcome="partners_perturbed",
            predictors=["weight"],
        ),
        veilstat.run(PoolingRequest(rule="rubin", estimates=[0, 9], variances=[1, 1])),
        veilstat.run(
            PoolingRequest(
                rule="reiter_2008", estimates=[0, 9, 1, 9], variances=[1] * 4, nests=[1, 1, 2, 2]
            )
        ),
    ]
    assert never_raised(imputation, [each for result in results for each in result.warnings]) == []
