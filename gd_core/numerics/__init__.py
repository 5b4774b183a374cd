"""Numerical building blocks: chunked evaluation, moments, whitening, sampling and distributions."""
