"""Inference for any likelihood."""
