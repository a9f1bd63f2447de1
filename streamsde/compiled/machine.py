"""From LLVM's intermediate code to machine code, and from that into this process."""

from dataclasses import dataclass
from typing import Any

from llvmlite import binding
from numba import _dynfunc
from numba.core.codegen import JITCodeLibrary
from numba.core.environment import Environment
from numba.core.funcdesc import ExternalFunctionDescriptor
from numba.core.registry import cpu_target


def codegen() -> Any:
    return cpu_target.target_context.codegen()


class Draft(JITCodeLibrary):
    """Collects the intermediate code of one kernel. numba's own library would optimise it three times."""

    def __init__(self) -> None:
        super().__init__(codegen(), "kernel")

    @property
    def calls(self) -> list[Any]:
        return list(self._reload_init)

    def add_llvm_module(self, module: Any) -> None:
        module.data_layout = self._final_module.data_layout
        self._final_module.link_in(module)

    def linked(self, name: str, symbol: str) -> Any:
        """The module, in which only the function of this name is visible, as `symbol`."""
        module = self._final_module
        for library in dict.fromkeys(self._linking_libraries):
            module.link_in(library._get_module_for_linking(), preserve=True)
        module.get_function(name).name = symbol
        for value in (*module.functions, *module.global_variables):
            if not value.is_declaration and value.name != symbol and not value.name.startswith(".NumbaEnv."):
                value.linkage = "internal"
        passes = binding.create_new_module_pass_manager()
        passes.add_global_dead_code_eliminate_pass()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, _pass_builder())
        return module


@dataclass(frozen=True)
class Inlined:
    """A short kernel's intermediate code, in the form in which numba links a library into a caller."""

    bitcode: bytes
    _reload_init = ()

    def _ensure_finalized(self) -> None:
        pass

    def _get_module_for_linking(self) -> Any:
        return binding.parse_bitcode(self.bitcode)


def bitcode(module: Any, symbol: str) -> bytes:
    """Intermediate code for callers to inline."""
    module.get_function(symbol).linkage = "linkonce_odr"
    return bytes(module.as_bitcode())


def object_code(module: Any) -> bytes:
    builder = _pass_builder()
    builder.getModulePassManager().run(module, builder)
    return bytes(codegen()._tm.emit_object(module))


def _pass_builder() -> Any:
    options = binding.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization, options.slp_vectorization = True, False
    options.loop_unrolling = options.loop_interleaving = False  # the loops are too short to gain by these
    return binding.create_pass_builder(codegen()._tm, options)


def load(code: bytes) -> None:
    codegen()._engine._ee.add_object_file(binding.ObjectFileRef.from_data(code))


def python_function(description: ExternalFunctionDescriptor, constants: list[Any]) -> Any:
    """The function that a loaded wrapper defines."""
    environment = Environment({})
    environment.consts[:] = constants
    codegen()._engine.finalize_object()
    codegen().set_env(description.env_name, environment)
    address = codegen()._engine.get_function_address(description.llvm_cpython_wrapper_name)
    return _dynfunc.make_function(_dynfunc, description.qualname, "", address, environment, ())
