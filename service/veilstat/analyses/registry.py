"""Every kind of analysis. Its route, queueing, storage, command and report come from its line."""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any, cast

from veilstat.errors import InputError
from veilstat_schemas.analysis import AnalysisRequest, AnalysisResult


@dataclass(frozen=True)
class Kind:
    """The kind `some_name` has two modules, which are imported when first needed.

    `veilstat_schemas.some_name` defines `SomeNameRequest` and `SomeNameResult`.
    `veilstat.analyses.some_name` defines `run(request, context)`.
    """

    name: str
    path: str
    title: str
    parent: str | None = None
    """The kind of the earlier job, `{id}` in the path, whose draws this one analyses."""

    @property
    def request(self) -> type[AnalysisRequest[Any]]:
        return cast(type[AnalysisRequest[Any]], self._schema("Request"))

    @property
    def result(self) -> type[AnalysisResult]:
        return cast(type[AnalysisResult], self._schema("Result"))

    @property
    def module(self) -> ModuleType:
        return import_module(f"veilstat.analyses.{self.name}")

    def _schema(self, suffix: str) -> object:
        stem = self.name.title().replace("_", "")
        return getattr(import_module(f"veilstat_schemas.{self.name}"), stem + suffix)


KINDS = {
    kind.name: kind
    for kind in [
        Kind("loglinear", "/v1/rr/loglinear", "Log-linear model"),
        Kind("comparison", "/v1/rr/comparison", "Comparison of log-linear models"),
        Kind("prevalence", "/v1/rr/prevalence", "Prevalence"),
        Kind("regression", "/v1/rr/regression", "Regression"),
        Kind("correlation", "/v1/rr/correlation", "Correlation"),
        Kind("power", "/v1/rr/power", "Power and privacy"),
        Kind("simulation", "/v1/rr/simulation", "Simulation study"),
        Kind("imputation", "/v1/imputations", "Imputation"),
        Kind("pooled_analysis", "/v1/imputations/{id}/analyses", "Pooled analysis", "imputation"),
        Kind("pooling", "/v1/pooling", "Pooled estimates"),
    ]
}


def find_kind(name: str) -> Kind:
    if (kind := KINDS.get(name.replace("-", "_"))) is None:
        remedy = f"Use one of {', '.join(KINDS)}."
        raise InputError("unknown_kind", f'No analysis is called "{name}".', remedy)
    return kind


def kind_of(request: AnalysisRequest[Any]) -> Kind:
    return KINDS[type(request).__module__.removeprefix("veilstat_schemas.")]
