"""Checking any program's log for forbidden overlaps."""
