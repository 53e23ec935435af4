"""Every error that a user may see. None holds a respondent's value."""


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
        return f"{self.detail} {self.remedy}"


class UnauthorizedError(VeilstatError):
    status = 401


class NotFoundError(VeilstatError):
    status = 404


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


class FitError(VeilstatError):
    """A fit or a sampler that did not converge, or was stopped."""

    status = 422


class RateLimitError(VeilstatError):
    status = 429


class UnavailableError(VeilstatError):
    status = 503
