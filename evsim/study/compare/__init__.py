"""Comparing engines and step sizes."""
