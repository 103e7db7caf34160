"""From Python bytecode to machine code.

Numba reads the bytecode, infers the types and writes LLVM's language; only `bytecode`, `inlining`,
`refusal` and `bridge` touch it. At each operation it asks a planner, which answers for evsim's own
types and wherever Numba would differ from Python. `core_planner` serves the kernel, and
`model_planner` a modeller's code.
"""
