"""Synchronous rounds, in which everybody acts on the world as the round found it."""
