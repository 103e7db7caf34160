"""What a run gives back: samples of its measures, warnings and the result."""
