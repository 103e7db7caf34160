"""Checkpoints: a paused simulation in one file, and its copies and forks."""
