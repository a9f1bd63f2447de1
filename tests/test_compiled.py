import copy
import os
import subprocess
import sys

import numpy as np
import pytest
from llvmlite import binding
from numba import njit
from support import shell

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Prototype, Struct, another_view, backend, kernel, machine, second_core, shared


class Tally(Struct):
    total: float
    calls: int
    enabled: bool = True
    table: Matrix
    _scratch: Vector
    label: str

    @kernel
    def add(self, weight: float, values: Vector) -> float:
        self.calls += 1
        for i in range(len(values)):
            self.table[i, 1] += values[i]
            if self.enabled:
                self.total += weight * values[i]
        return self.total


class Team(Struct):
    leader: Tally
    members: list[Tally]

    @kernel
    def add(self, values: Vector) -> float:
        total = self.leader.add(10, values)
        for member in self.members:
            total += member.add(1.0, values)
        self.members[0].enabled = False
        return total


@pytest.fixture(autouse=True)
def empty_cache_for_children(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))


def tally():
    return Tally(table=np.zeros((2, 3)), _scratch=np.zeros(1), label="a")


def team():
    return Team(leader=tally(), members=[tally(), tally()])


def test_python_and_compiled_code_share_fields():
    one = tally()
    one.total = 0.5
    assert one.add(2, np.array([1.0, 2.0])) == 6.5
    assert (one.total, one.calls, one.enabled) == (6.5, 1, True)
    assert one.table.tolist() == [[0, 1, 0], [0, 2, 0]]


def test_compiled_code_calls_methods_of_nested_structs():
    whole = team()
    assert whole.add(np.ones(2)) == 24
    assert [member.enabled for member in whole.members] == [False, True]


def test_dump_and_deep_copy_continue_independently():
    first, loaded = team(), team()
    first.add(np.ones(2))
    loaded.load(first.dump())
    copied = copy.deepcopy(first)
    assert [each.add(np.ones(2)) for each in (first, loaded, copied)] == [46, 46, 46]
    assert set(first.dump()["leader"]) == {"total", "calls", "enabled", "table"}


def test_a_dump_of_another_shape_is_refused():
    with pytest.raises(ValueError, match="table"):
        tally().load(tally().dump() | {"table": np.zeros((1, 3))})


def test_the_cache_is_used_until_a_called_kernel_changes(tmp_path):
    header = "from streamsde.compiled import kernel\n"
    (tmp_path / "outer.py").write_text(header + "from inner import g\n@kernel\ndef f(): return g()\n")
    script = "from outer import f; print(f(), f.compilations > 0)"

    def run(number):
        (tmp_path / "inner.py").write_text(header + f"@kernel\ndef g(): return {number}\n")
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment).split()

    assert [run(1), run(1), run(2)] == [[b"1", b"True"], [b"1", b"False"], [b"2", b"True"]]


def test_a_cached_method_finds_the_long_method_that_it_calls(tmp_path):
    sums = "".join(f"        self.total += {k}\n" for k in range(50))
    (tmp_path / "adder.py").write_text(
        "from streamsde.compiled import Struct, kernel\nclass Adder(Struct):\n    total: int\n"
        f"    @kernel\n    def long(self):\n{sums}        return self.total\n"
        "    @kernel\n    def twice(self) -> int:\n        return self.long() + self.long()\n"
    )
    (tmp_path / "outer.py").write_text("from streamsde.compiled import kernel\n@kernel\ndef f(a): return a.twice()\n")

    def run(call, function):
        script = f"from adder import Adder; from outer import f; print({call}, {function}.compilations > 0)"
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).split()

    assert run("Adder().twice()", "Adder.twice") == [b"3675", b"True"]
    # The caller is then built on a cached callee.
    assert [run("f(Adder())", "f") for _ in range(2)] == [[b"3675", b"True"], [b"3675", b"False"]]


@pytest.mark.parametrize(("module", "name"), [("moved", "Box"), ("boxes", "Renamed")])
def test_a_cache_from_before_a_struct_was_moved_or_renamed_is_replaced(tmp_path, module, name):
    def run(module, name):
        (tmp_path / f"{module}.py").write_text(f"from streamsde.compiled import Struct\nclass {name}(Struct): x: int\n")
        script = f"from {module} import {name}; from outer import f; print(f({name}(x=3)), f.compilations > 0)"
        return subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path).split()

    (tmp_path / "outer.py").write_text("from streamsde.compiled import kernel\n@kernel\ndef f(box): return box.x\n")
    assert run("boxes", "Box") == [b"3", b"True"]
    (tmp_path / "boxes.py").unlink()
    assert [run(module, name) for _ in range(2)] == [[b"3", b"True"], [b"3", b"False"]]


def test_a_changed_constant_or_a_damaged_cache_file_compiles_again(tmp_path):
    (tmp_path / "one.py").write_text(
        "from streamsde.compiled import kernel\nfrom tuned import GAIN\n@kernel\ndef f(): return GAIN\n"
    )

    def result(gain):
        (tmp_path / "tuned.py").write_text(f"GAIN = {gain}\n")
        command = [sys.executable, "-B", "-c", "from one import f; print(f(), f.compilations > 0)"]
        return shell.run(command, tmp_path)

    assert [result(1), result(2), result(2)] == ["1 True\n", "2 True\n", "2 False\n"]
    for file in (tmp_path / "cache").glob("*.nbc"):
        file.write_bytes(b"")
    assert [result(2), result(2)] == ["2 True\n", "2 False\n"]


@kernel
def first_row(table):
    return table[0]


@kernel
def doubled(values):
    return 2 * values


@kernel
def total_of_doubles(table, start=0.0):
    return start + doubled(first_row(table + 0))[-1] + first_row(table)[0]


@kernel
def weighed(table, row: int, weight: float):
    return weight * max(table[row, -1], 0, table[0, 0]) ** 3 - min(row, 1), total_of_doubles(table, start=1.0)


def test_kernels_that_allocate_and_those_that_do_not_call_each_other_and_keep_nothing():
    table = np.arange(6.0).reshape(2, 3)
    held = sys.getrefcount(table)
    for _ in range(3):
        assert weighed(table, -1, 2) == (2 * 5**3 + 1, 5)
        assert total_of_doubles(table[:, ::2]) == 4
        assert first_row(table).tolist() == [0, 1, 2]
        assert doubled(table[1]).tolist() == [6, 8, 10]
    assert sys.getrefcount(table) == held


def test_an_error_in_a_kernel_names_its_line():
    @kernel
    def wrong(box):
        return box.totl

    with pytest.raises(Exception, match=r"(?s)totl.*test_compiled\.py"):
        wrong(tally())


class Doubler(Struct):
    seen: float

    @kernel
    def add(self, weight: float, values: Vector) -> float:
        self.seen += 2 * weight * values[0]
        return self.seen


class Mixed(Struct):
    parts: list[Tally | Doubler]
    steps: Vector

    @kernel
    def add(self) -> float:
        total = 0.0
        for part in self.parts:
            total = 100 * total + part.add(1.0, self.steps)
        return total


def mixed(*parts):
    return Mixed(parts=list(parts) or [Doubler(), tally(), Doubler(seen=1)], steps=shared(np.array([1.0, 2.0])))


def test_a_list_of_several_kinds_calls_each_ones_own_method():
    assert mixed().add() == 20303


def test_copies_of_a_prototype_are_independent_but_for_what_is_shared():
    prototype = Prototype(mixed())
    first, second = prototype.copy(), prototype.copy()
    assert [first.add(), first.add(), second.add()] == [20303, 40605, 20303]
    assert (first.parts[1].table[1, 1], another_view(second).parts[1].table[1, 1], first.parts[1].label) == (4, 2, "a")
    assert first.steps is second.steps
    with pytest.raises(TypeError, match="table"):
        first.parts[1].table = np.zeros((2, 3))


def test_a_copy_continues_from_a_dump_without_scratch_space_and_only_with_the_same_layout():
    prototype, reordered = Prototype(mixed()), Prototype(mixed(tally(), Doubler(), Doubler(seen=1)))
    first, second = prototype.copy(), prototype.copy()
    first.add()
    first.parts[1]._scratch[0] = second.parts[1]._scratch[0] = 7
    prototype.load(second, state := prototype.dump(first))
    assert (second.add(), second.parts[1]._scratch[0]) == (40605, 0)
    with pytest.raises(ValueError, match="other fields"):
        reordered.load(reordered.copy(), state)


@pytest.mark.parametrize("python", [sys.executable, "no such program"])
def test_machine_code_is_the_same_whether_or_not_another_process_can_make_it(python, monkeypatch):
    source = "define double @twice(double %x) {\n %y = fadd double %x, %x\n ret double %y\n}"
    order = binding.parse_assembly(source).as_bitcode(), machine.target()
    with second_core._serving:  # until any earlier helper has ended
        monkeypatch.setattr(sys, "executable", python)
    job = second_core.Job(*order)
    with second_core._serving:
        assert job._future.done() == (python != "no such program" and os.cpu_count() > 1)
    assert job.result() == backend.object_code(*order)


def test_a_function_that_numba_compiles_may_call_a_kernel():
    assert njit(lambda table: total_of_doubles(table) + 1)(np.ones((1, 2))) == 4
