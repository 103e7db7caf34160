"""The Python side of a compiled run: a kernel whose agents and records are views of raw memory."""
