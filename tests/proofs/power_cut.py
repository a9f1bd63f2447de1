"""A power cut in simulation: only what SQLite has synced survives it."""

import _sqlite3
import shutil
from ctypes import CDLL, CFUNCTYPE, POINTER, Structure, addressof, c_char_p, c_int, c_void_p, cast, string_at
from pathlib import Path

_Open = CFUNCTYPE(c_int, c_void_p, c_void_p, POINTER(c_void_p), c_int, c_void_p)
_Sync = CFUNCTYPE(c_int, c_void_p, c_int)
_kept_alive = []


class _Vfs(Structure):
    _fields_ = [("sizes", c_int * 3), ("links", c_void_p * 3), ("open", c_void_p)]


class _Methods(Structure):
    _fields_ = [("version", c_int), ("before", c_void_p * 4), ("sync", c_void_p), ("after", c_void_p * 13)]


def find_vfs():
    """None if this Python hides SQLite's own functions."""
    if find := getattr(CDLL(getattr(_sqlite3, "__file__", None)), "sqlite3_vfs_find", None):
        find.argtypes, find.restype = [c_char_p], POINTER(_Vfs)
        return find(None).contents
    return None


def copy_at_each_sync(disk):
    """Make `disk` hold each database and write-ahead log of this process as it was at its last sync."""
    vfs = find_vfs()
    real_open = _Open(vfs.open)

    @_Open
    def open_file(this, name, file, flags, out):
        result = real_open(this, name, file, flags, out)
        if result == 0 and name and (path := Path(string_at(name).decode())).suffix in (".db", ".db-wal"):
            methods = _Methods.from_buffer_copy(_Methods.from_address(file[0]))
            real_sync = _Sync(methods.sync)

            @_Sync
            def sync(file, flags):
                Path(shutil.copy(path, Path(disk, "part"))).replace(Path(disk, path.name))
                return real_sync(file, flags)

            methods.sync, file[0] = cast(sync, c_void_p), addressof(methods)
            _kept_alive.extend((methods, sync))
        return result

    _kept_alive.append(open_file)
    vfs.open = cast(open_file, c_void_p)


def come_back(disk, state):
    for path in state.glob("*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    for path in disk.glob("*.db*"):
        shutil.copy(path, state)
