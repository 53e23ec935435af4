"""One JSON line an event, on standard error, with no respondent's value in it."""

import logging
import sys
import traceback
from typing import Any

import structlog
from structlog.typing import EventDict, Processor

log: structlog.typing.FilteringBoundLogger = structlog.get_logger()


def describe_exception(error: BaseException) -> dict[str, Any]:
    """The type and the stack. An exception's message may quote data, so it is left out."""
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "exception": type(error).__name__,
        "stack": [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames],
    }


def _clean_exception(logger: object, method: str, event: EventDict) -> EventDict:
    raised = event.pop("exc_info", None)
    error = raised[1] if isinstance(raised, tuple) else sys.exception() if raised else None
    if error is not None:
        event.update(describe_exception(error))
    return event


def configure_logs(level: str) -> None:
    processors: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        _clean_exception,
    ]
    render = structlog.processors.JSONRenderer()
    structlog.configure(
        processors=[*processors, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    libraries = logging.StreamHandler()
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=render, foreign_pre_chain=processors)
    )
    logging.basicConfig(handlers=[libraries], level=logging.WARNING, force=True)
    # DBOS adds a plain-text handler of its own to a logger that has none.
    logging.getLogger("dbos").addHandler(logging.NullHandler())
