"""The path from a decision to its outcome. docs/architecture.md gives the order to read it in."""
