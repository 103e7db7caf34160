"""Pickles that carry the modeller's own code, for a process that does not have its files."""
