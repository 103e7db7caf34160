"""The kernel, written for the compiler. Each module mirrors its namesake in `evsim.engine` or
`evsim.service`.

Python never runs this code. Functions take their types from their annotations, integers wrap at
64 bits, `>>` takes them as unsigned, and no address is checked, so it is the only code that may
touch raw memory.
"""
