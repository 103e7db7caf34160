"""Running scenarios: once, in comparisons and sweeps, or again to explain them."""
