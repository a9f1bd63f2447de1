"""The disk cache of compiled kernels: one file for each, named after everything that went into its machine code.

numba's own cache watches a function's file only, though the kernels that it calls and the constants that it reads are
compiled into it. It also trusts whatever it finds on the disk.
"""

import hashlib
import os
import pickle
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps
from numba.extending import is_jitted

_COMPILER = ("streamsde.compiled.kernels", "streamsde.compiled.lowering")  # these shape every kernel
_SUPERSEDED = 86_400.0  # seconds for which an older build stays, since another checkout may share the folder


class KernelCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = self  # in place of numba's index file
        self._stem = f"{function.__module__}.{function.__qualname__}".replace("<", "").replace(">", "")
        self._folders = [Path(numba.config.CACHE_DIR or self.cache_path)]
        if not numba.config.CACHE_DIR:  # an installer may have compiled into a folder that this user cannot write to
            self._folders.append(Path(function.__code__.co_filename).with_name("__pycache__"))

    def _index_key(self, sig: tuple[Any, ...], codegen: object) -> tuple[str, str]:
        """Digests of what the code is for, and of what it was made from."""
        _, processor, code = super()._index_key(sig, codegen)
        sources = [self._py_func, *(kind.struct for kind in sig if hasattr(kind, "struct"))]
        made_from = (code, numba.__version__, *(_sources_digest(source.__module__) for source in sources))
        return _digest((tuple(map(str, sig)), processor, sys.implementation.cache_tag)), _digest(made_from)

    def _file_name(self, key: tuple[str, str]) -> str:
        return ".".join((self._stem, *key, "nbc"))

    def load(self, key: tuple[str, str]) -> object:
        """None if there is no such file, or if it is damaged."""
        for folder in self._folders:
            with suppress(OSError):
                stored = (folder / self._file_name(key)).read_bytes()
                if hashlib.sha256(stored[32:]).digest() == stored[:32]:
                    return pickle.loads(stored[32:])
        return None

    def save(self, key: tuple[str, str], compiled: object) -> None:
        folder, body = self._folders[0], dumps(compiled)
        with suppress(OSError):  # on a full disk, the next start compiles again
            for older in folder.glob(self._file_name((key[0], "*"))):
                if time.time() - older.stat().st_mtime > _SUPERSEDED:
                    older.unlink()
            draft = folder / f"{self._stem}.{os.getpid()}.part"
            draft.write_bytes(hashlib.sha256(body).digest() + body)
            draft.replace(folder / self._file_name(key))

    def load_overload(self, sig: tuple[Any, ...], context: Any) -> object:
        found = super().load_overload(sig, context)
        if found:  # a new caller must inherit the long methods that this one calls by name; numba drops them here
            found.library._reload_init.update(found.reload_init)
        return found


def _digest(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


@cache
def _sources_digest(name: str) -> str:
    """A digest of a module and of every module with kernels or structs that it draws on, with their constants."""
    reached, waiting = set(), [name, *_COMPILER]
    while waiting:
        if (current := waiting.pop()) not in reached:
            reached.add(current)
            waiting.extend(_compiled_imports(sys.modules[current]))
    return _digest([_module_digest(module) for module in sorted(reached)])


@cache
def _module_digest(name: str) -> str:
    module = sys.modules[name]
    constants = {key: value for key, value in vars(module).items() if key.isupper() and _is_numeric(value)}
    file = getattr(module, "__file__", None)
    return _digest((name, file and Path(file).read_bytes(), constants))  # a struct is known by its module's name


def _is_numeric(value: object) -> bool:
    return all(map(_is_numeric, value)) if isinstance(value, tuple) else isinstance(value, int | float)


def _compiled_imports(module: ModuleType) -> list[str]:
    values = list(vars(module).values())
    package = module.__name__.partition(".")[0] + "."
    return [
        value.__name__ for value in values if isinstance(value, ModuleType) and value.__name__.startswith(package)
    ] + [
        value.__module__
        for value in values
        if is_jitted(value) or (isinstance(value, type) and hasattr(value, "_slots"))
    ]
