"""The Python side of a compiled run. It gives the engine's own classes views of raw memory."""
