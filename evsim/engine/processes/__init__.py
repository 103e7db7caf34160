"""World processes: timers, updates, linear fields and SimPy's events."""
