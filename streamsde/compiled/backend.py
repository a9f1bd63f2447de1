"""Optimises intermediate code and turns it into machine code, which is a third of the work of compiling.

This file is also run as a program, to do that work on another core. So it imports only llvmlite.
"""

import pickle
import signal
import sys
from contextlib import suppress
from functools import cache
from typing import Any

from llvmlite import binding

Target = tuple[tuple[str, Any], ...]  # the options of LLVM's target machine


def object_code(bitcode: bytes, target: Target) -> bytes:
    module, builder = binding.parse_bitcode(bitcode, binding.create_context()), pass_builder(target)
    builder.getModulePassManager().run(module, builder)
    return bytes(_target_machine(target).emit_object(module))


def pass_builder(target: Target) -> Any:
    options = binding.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization, options.slp_vectorization = True, False
    options.loop_unrolling = options.loop_interleaving = False  # the loops are too short to gain by these
    return binding.create_pass_builder(_target_machine(target), options)


@cache
def _target_machine(target: Target) -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.Target.from_triple(binding.get_process_triple()).create_target_machine(**dict(target))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it ends when its parent closes the pipe
    with suppress(EOFError):
        while True:
            pickle.dump(object_code(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.buffer.flush()
