"""Geometry and neighbour search."""
