"""Scenarios: their files, their parameters and their source."""
