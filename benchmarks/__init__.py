"""Benchmarks. Run them from the top of a checkout: `python -m benchmarks.peers`."""
