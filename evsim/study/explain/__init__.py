"""Why an agent decided as it did, and where two engines first differ."""
