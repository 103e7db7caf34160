"""Run folders, and exports of a trace."""
