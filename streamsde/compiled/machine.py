"""From LLVM's intermediate code to machine code, and from that into this process."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from llvmlite import binding
from numba import _dynfunc, config
from numba.core.codegen import JITCodeLibrary
from numba.core.environment import Environment
from numba.core.funcdesc import ExternalFunctionDescriptor
from numba.core.registry import cpu_target

from streamsde.compiled import backend

_waiting: list[Callable[[], bytes]] = []


def codegen() -> Any:
    return cpu_target.target_context.codegen()


@cache
def target() -> backend.Target:
    """The processor, as numba would compile for it."""
    options: dict[str, Any] = {"opt": int(config.OPT)}
    codegen()._customize_tm_options(options)
    return tuple(options.items())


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
        passes.run(module, backend.pass_builder(target()))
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


def load_later(code: Callable[[], bytes]) -> None:
    """Load machine code, which may still be in the making, at the next `finish_loading`."""
    _waiting.append(code)


def finish_loading() -> None:
    """All is loaded together, since LLVM links whatever it holds as soon as anyone asks it for an address."""
    for code in [make() for make in reversed(_waiting)]:  # the other process works from the front
        codegen()._engine._ee.add_object_file(binding.ObjectFileRef.from_data(code))
    _waiting.clear()


def python_function(description: ExternalFunctionDescriptor, constants: list[Any]) -> Any:
    """The function that a wrapper defines."""
    finish_loading()
    environment = Environment({})
    environment.consts[:] = constants
    codegen()._engine.finalize_object()
    codegen().set_env(description.env_name, environment)
    address = codegen()._engine.get_function_address(description.llvm_cpython_wrapper_name)
    return _dynfunc.make_function(_dynfunc, description.qualname, "", address, environment, ())
