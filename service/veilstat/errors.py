"""Every error that a user may see. None holds a respondent's value."""

from http import HTTPStatus

from veilstat_schemas.problems import FieldProblem, Problem


class VeilstatError(Exception):
    """A cause and its remedy, under a stable code. `pointer` leads to the field at fault."""

    status = 400

    def __init__(self, code: str, detail: str, remedy: str, pointer: str | None = None) -> None:
        super().__init__(code, detail, remedy, pointer)
        self.code = code
        self.detail = detail
        self.remedy = remedy
        self.pointer = pointer

    def __str__(self) -> str:
        return " ".join(
            [f"{field.pointer}: {field.detail} {field.remedy}" for field in self.fields()]
            or [self.detail, self.remedy]
        )

    def fields(self) -> list[FieldProblem]:
        if self.pointer is None:
            return []
        return [
            FieldProblem(
                pointer=self.pointer, code=self.code, detail=self.detail, remedy=self.remedy
            )
        ]

    def problem(self) -> Problem:
        return Problem(
            title=HTTPStatus(self.status).phrase,
            status=self.status,
            code=self.code,
            detail=self.detail,
            remedy=self.remedy,
            errors=self.fields(),
        )


class UnauthorizedError(VeilstatError):
    status = 401


class NotFoundError(VeilstatError):
    status = 404


class RequestTimeoutError(VeilstatError):
    status = 408


class ConflictError(VeilstatError):
    status = 409


class GoneError(VeilstatError):
    status = 410


class TooLargeError(VeilstatError):
    status = 413


class UnsupportedError(VeilstatError):
    """A kind of file or body that veilstat does not read."""

    status = 415


class InputError(VeilstatError):
    """A request or data that cannot be analysed as it stands."""

    status = 422


class InvalidFieldsError(InputError):
    """All that is wrong with a request's fields. The first fault names the whole."""

    def __init__(self, faults: list[FieldProblem]) -> None:
        first = faults[0]
        more = f" {len(faults) - 1} more: see `errors`." if len(faults) > 1 else ""
        super().__init__(first.code, first.detail + more, first.remedy, first.pointer)
        self.args = (faults,)
        self.faults = faults

    def fields(self) -> list[FieldProblem]:
        return self.faults


class FitError(VeilstatError):
    """A fit or a sampler that did not converge, or was stopped."""

    status = 422


class RateLimitError(VeilstatError):
    status = 429


class HeadTooLargeError(VeilstatError):
    status = 431


class UnavailableError(VeilstatError):
    status = 503


class InternalError(VeilstatError):
    """A fault of ours. The exception's own text may hold data, so it is never passed on."""

    status = 500

    def __init__(self, detail: str) -> None:
        super().__init__("internal_error", detail, "Please report it, with the log's entry for it.")
        self.args = (detail,)
