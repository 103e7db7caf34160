"""Reading the modeller's own code: its files, its source text, and what it uses."""
