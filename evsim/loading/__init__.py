"""Scenarios: their files, their parameters, their source, and the description of a run."""
