"""The kernel, the `World` that a model sees, and what a run gives back."""
