"""The same model, compiled. It is held to the Python kernel by identical traces.

`core` is the kernel again, over raw memory; it knows no model, and is compiled once. `compiler`
turns it, and a model's own methods, into machine code. `host` is the Python side of a compiled run:
it owns the memory, and shows the agents to setup, measures and world processes.
"""
