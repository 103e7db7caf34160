"""LLVM, set up for this processor."""

from functools import cache
from typing import Any


@cache
def llvm() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding


def target_machine(near: bool = False) -> Any:
    """A new one: an execution engine takes it over.

    `near` code calls its own functions directly, so its sections must be loaded side by side.
    """
    binding = llvm()
    return binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        cpu=binding.get_host_cpu_name(),
        features=cpu_features(),
        opt=2,
        reloc="pic" if near else "default",
        codemodel="small" if near else "jitdefault",
        jit=True,
    )


def can_be_near() -> bool:
    triple = llvm().get_process_triple()
    return bool(triple.startswith("x86_64") and "linux" in triple)


@cache
def cpu_features() -> str:
    try:
        return str(llvm().get_host_cpu_features().flatten())
    except RuntimeError:  # LLVM cannot tell on some processors.
        return ""
