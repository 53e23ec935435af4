"""The release's number, which the wheel and every result carry."""

__version__ = "0.3.0"
