"""LLVM, set up for this processor."""

from functools import cache
from typing import Any


@cache
def llvm() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding


def target_machine() -> Any:
    """A new one: an execution engine takes it over."""
    binding = llvm()
    return binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        cpu=binding.get_host_cpu_name(),
        features=cpu_features(),
        opt=2,
        codemodel="jitdefault",
        jit=True,
    )


@cache
def cpu_features() -> str:
    try:
        return str(llvm().get_host_cpu_features().flatten())
    except RuntimeError:  # LLVM cannot tell on some processors.
        return ""
