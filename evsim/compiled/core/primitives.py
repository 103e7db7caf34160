"""What the compiler supplies to the core."""

from typing import Any

from evsim.compiled.layout import AgentState, Hook, Kernel, OpenRecord


def peek(base: Any, offset: int) -> Any:
    """The 8 bytes at an address."""


def poke(base: Any, offset: int, value: Any) -> None:
    """Write 8 bytes at an address."""


def copy_bytes(to: Any, source: Any, count: int) -> None:
    """memcpy."""


def bits_of(value: float) -> int:
    raise NotImplementedError


def float_of(bits: int) -> float:
    raise NotImplementedError


def lowest_bit(word: int) -> int:
    """The place of the lowest that is set. There must be one."""
    raise NotImplementedError


def prefetch(address: Any) -> None:
    """Start to load a cache line."""


def call_hook(
    hook: Hook, source: AgentState, target: AgentState, k: Kernel, progress: float
) -> float:
    """Call a model's method. If it raises, `k.fault` is set."""
    raise NotImplementedError


def call_host(k: Kernel, request: int, a: Any, b: Any, c: Any) -> int:
    """Ask Python. An answer of 0 means that it has an error ready to raise."""
    raise NotImplementedError


def unwind() -> None:
    """Leave every function, out to a model's method or to Python."""
    raise NotImplementedError


def step_ended(k: Kernel, record: OpenRecord) -> None:
    """`pathways.ended`, which cannot be imported where it is called: it ends records in turn."""
