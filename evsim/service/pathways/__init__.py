"""Pathways: a route of steps and branches, as data that builds ordinary rows."""
