"""Explaining a decision."""
