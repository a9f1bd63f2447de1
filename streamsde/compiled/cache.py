"""The disk cache of compiled kernels: one file for each, named after everything that went into its machine code.

numba's own cache watches a function's file only, though the kernels that it calls and the constants that it reads are
compiled into it. It also trusts whatever it finds on the disk.
"""

import hashlib
import os
import pickle
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl

from streamsde.compiled.machine import codegen

_COMPILER = [f"streamsde.compiled.{name}" for name in ("backend", "kernels", "lowering", "machine", "translation")]
_SUPERSEDED = 86_400.0  # seconds for which an older build stays, since another checkout may share the folder


class KernelCache:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._stem = function, f"{function.__module__}.{function.__qualname__}"

    def load(self, part: str, kinds: tuple[Any, ...]) -> Any:
        """None if there is no such file, or if it is damaged."""
        name = self._file_name(*self._key(part, kinds))
        for folder in _folders(self._function):
            with suppress(OSError):
                stored = (folder / name).read_bytes()
                if hashlib.sha256(stored[32:]).digest() == stored[:32]:
                    return pickle.loads(stored[32:])
        return None

    def save(self, part: str, kinds: tuple[Any, ...], compiled: object) -> None:
        purpose, origin = self._key(part, kinds)
        # Without room on the disk, or for a struct that only one function knows, the next start compiles again.
        with suppress(OSError, IndexError, pickle.PicklingError, AttributeError):
            folder, body = _folders(self._function)[0], pickle.dumps(compiled)
            draft = folder / f"{self._stem}.{os.getpid()}.part"
            draft.write_bytes(hashlib.sha256(body).digest() + body)
            draft.replace(folder / self._file_name(purpose, origin))
            for name in _earlier_files(folder).get(f"{self._stem}.{purpose}", ()):
                if time.time() - (folder / name).stat().st_mtime > _SUPERSEDED:
                    (folder / name).unlink()

    def _key(self, part: str, kinds: tuple[Any, ...]) -> tuple[str, str]:
        """Digests of what the code is for, and of what it was made from."""
        sources = [self._function, *(kind.struct for kind in kinds if hasattr(kind, "struct"))]
        purpose = (part, *map(str, kinds), _processor(), numba.config.BOUNDSCHECK)
        return _digest(purpose), _digest([numba.__version__, *(_sources_digest(each.__module__) for each in sources)])

    def _file_name(self, purpose: str, origin: str) -> str:
        return f"{self._stem}.{purpose}.{origin}.nbc"


_folders_by_file: dict[str, list[Path]] = {}


def _folders(function: Callable[..., Any]) -> list[Path]:
    """Where to look for a function's code. New code goes into the first, which is the one that numba would choose."""
    file = function.__code__.co_filename
    if file not in _folders_by_file:
        found = _folders_by_file[file] = []
        if Path(file).is_file():
            with suppress(RuntimeError):  # no folder is writable
                found.append(Path(CompileResultCacheImpl(function).locator.get_cache_path()))
            if (
                not numba.config.CACHE_DIR
            ):  # an installer may have compiled into a folder that this user cannot write to
                found.append(Path(file).with_name("__pycache__"))
            elif found:
                found[0] = Path(numba.config.CACHE_DIR)
    return _folders_by_file[file]


@cache
def _earlier_files(folder: Path) -> dict[str, list[str]]:
    """The files that were there when this process first compiled, by their names without the origin."""
    files = defaultdict(list)
    for file in folder.glob("*.nbc"):
        files[file.name.rsplit(".", 2)[0]].append(file.name)
    return files


@cache
def _processor() -> str:
    return _digest((codegen().magic_tuple(), sys.implementation.cache_tag))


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
    ] + [value.__module__ for value in values if hasattr(value, "_numba_type_")]
