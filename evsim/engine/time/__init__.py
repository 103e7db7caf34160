"""Ticks, and the clock that counts them."""
