"""Experiments over many runs, and their statistics."""
