"""What `session.save` writes and `abele.load` reads runs as the Session did."""

import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import abele
import popxl
from abele import ops
from exports.programs import counter, echo, exported
from numpy_kernels import NumpyOp
from streaming import assert_same, f32

GUIDE = Path(__file__).parents[3] / "examples/guide"
ONES = {"x": f32(1, 1, 1)}


@pytest.fixture
def path(tmp_path):
    return exported(counter(), tmp_path)


def test_it_lists_what_it_holds(path):
    loaded = abele.load(path)
    assert loaded.programs == {
        "main": (("x",), ("sum",), True),
        "look": (("places",), ("seen",), False),
    }
    assert loaded.streams["places"] == ((3,), abele.int32, True)
    assert loaded.streams["sum"] == ((), abele.float32, False)
    assert loaded.variables == {
        "total": ((3,), abele.float32, False),
        "runs": ((), abele.int32, False),
    }
    assert loaded.stats()["compiled_kernels"] == 0


@pytest.mark.parametrize("source", [Path, str, Path.read_bytes])
def test_programs_share_the_variables(path, source):
    loaded = abele.load(source(path))
    assert [loaded.run(ONES)["sum"] for _ in range(2)] == [9, 12]
    seen = loaded.run({"places": np.array([0, 10, 299], np.int32)}, program="look")["seen"]
    assert_same(seen, f32(3, 104, 299**2 + 5))
    assert loaded.get_tensor_data("runs") == 2


def test_it_outlives_its_source(path):
    contents = bytearray(path.read_bytes())
    from_file, from_bytes = abele.load(path, attach=False), abele.load(contents, attach=False)
    contents[:] = bytes(len(contents))
    path.unlink()
    for loaded in (from_file, from_bytes):
        with loaded:
            assert loaded.run(ONES)["sum"] == 9


def test_it_can_be_saved_over_its_own_file(path):
    for total in (9, 12, 15):
        loaded = abele.load(path)
        assert loaded.run(ONES)["sum"] == total
        loaded.save(path)


def test_running_does_not_change_the_file(path):
    before = path.read_bytes()
    with abele.load(path) as loaded:
        loaded.run(ONES)
        loaded.write_variable_data("runs", 7)
    assert path.read_bytes() == before


def test_equal_sessions_give_equal_files(path, tmp_path):
    counter().save(tmp_path / "again")
    abele.load(path).save(tmp_path / "reloaded")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()
    assert (tmp_path / "reloaded").read_bytes() == path.read_bytes()


def test_every_way_to_run(path):
    loaded = abele.load(path)
    outputs = loaded.create_host_outputs()
    loaded.run_with_outputs(ONES, outputs)
    assert outputs["sum"] == 9
    x = f32(0, 0, 0)
    step = loaded.bind({"x": x}, outputs)
    x += 10
    step.run()
    assert outputs["sum"] == 39

    def look(place):
        return loaded.new_context().run({"places": np.full(3, place, np.int32)}, program="look")

    with ThreadPoolExecutor(2) as pool:
        assert [result["seen"][0] for result in pool.map(look, range(4))] == [12, 13, 16, 21]


def test_it_can_be_explained_and_profiled(path):
    loaded = abele.load(path)
    assert loaded.explain() == counter().explain()
    with loaded.profile(print_table=False) as profile:
        loaded.run(ONES)
    assert profile.runs == 1
    assert any("programs.py" in row["location"] for row in profile.rows)


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda s: s.run({"y": f32(1, 1, 1)}), ValueError, "no stream is called 'y'.*'x'"),
        (lambda s: s.run({}), ValueError, "'x'"),
        (lambda s: s.run({"x": f32(1, 1)}), ValueError, r"'x'.*\[3\]"),
        (lambda s: s.run({"sum": f32(1)}), TypeError, "'sum' is not an input"),
        (lambda s: s.run({3: f32(1)}), TypeError, "the name of a stream"),
        (lambda s: s.run(ONES, program="train"), ValueError, "no program is called 'train'"),
        (lambda s: s.get_tensor_data("w"), ValueError, "no variable is called 'w'.*'total'"),
        (lambda s: s.write_variable_data("w", f32(1)), ValueError, "no variable is called 'w'"),
        (lambda s: s.write_variable_data("total", f32(1)), ValueError, "'total'"),
    ],
)
def test_mistakes_are_named_and_change_nothing(path, mistake, error, message):
    loaded = abele.load(path)
    with pytest.raises(error, match=message):
        mistake(loaded)
    assert loaded.run(ONES)["sum"] == 9


def test_a_fault_names_the_line_that_built_the_op(path):
    with pytest.raises(IndexError, match=r"programs\.py:\d+"):
        abele.load(path).run({"places": np.array([0, 1, 300], np.int32)}, program="look")


def test_options_that_contradict_the_export(path):
    with pytest.raises(ValueError, match="its device must be"):
        abele.load(path, "reference")
    with pytest.raises(ValueError, match="and not for armv8-a"):
        abele.load(path, target="armv8-a")


def test_the_interpreter_has_nothing_to_export(tmp_path):
    with pytest.raises(ValueError, match="'reference' has no kernels"):
        exported(counter(device="reference"), tmp_path)
    assert not list(tmp_path.iterdir())


# Variables.


def test_the_safetensors_package_reads_the_variables(tmp_path):
    session = counter()
    session.run(dict.fromkeys(session.expected_inputs(), f32(1, 1, 1)))
    session.save_variables(tmp_path / "weights")
    assert set(safetensors.numpy.load_file(tmp_path / "weights")) == {"total", "runs"}
    for file in (tmp_path / "weights", exported(session, tmp_path)):
        assert_same(safetensors.numpy.load_file(file)["total"], f32(2, 3, 4))


def test_variables_load_from_a_file_or_an_export(path, tmp_path):
    weights = {"total": f32(10, 20, 30), "runs": np.array(5, np.int32)}
    safetensors.numpy.save_file(weights, tmp_path / "weights")
    loaded = abele.load(path)
    loaded.load_variables(tmp_path / "weights")
    assert loaded.run(ONES)["sum"] == 63
    loaded.load_variables(path)
    assert loaded.run(ONES)["sum"] == 9


def test_variables_load_whole_or_not_at_all(path, tmp_path):
    loaded, file = abele.load(path), tmp_path / "weights"
    abele.save_tensors(file, {"total": f32(0, 0, 0), "runs": np.zeros(2, np.int32)})
    with pytest.raises(ValueError, match="'runs'"):
        loaded.load_variables(file)
    abele.save_tensors(file, {"total": f32(0, 0, 0), "other": f32(1)})
    with pytest.raises(ValueError, match="missing: 'runs'; unknown: 'other'"):
        loaded.load_variables(file)
    assert loaded.run(ONES)["sum"] == 9
    loaded.load_variables(file, strict=False)
    assert loaded.run(ONES)["sum"] == 3


def test_a_variable_that_no_program_uses_is_kept(ir, tmp_path):
    abele.variable(f32(4, 5), name="idle")
    loaded = abele.load(exported(abele.Session(ir), tmp_path))
    assert_same(loaded.get_tensor_data("idle"), f32(4, 5))


def test_a_memory_mapped_variable_is_copied(ir, tmp_path):
    mapped = np.memmap(tmp_path / "w", np.float32, "w+", shape=(2,))
    w = abele.variable(mapped, name="w")
    w += 1
    with abele.load(exported(abele.Session(ir), tmp_path)) as loaded:
        loaded.run()
    assert_same(loaded.get_tensor_data("w"), f32(1, 1))
    assert not mapped.any()


def test_remote_memory_in_files_is_the_loaders_choice(ir, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    first.mkdir()
    ir.options.remote_dir = first
    buffer = abele.remote_buffer((2,), abele.float32)
    abele.remote_variable(f32(1, 2), buffer, name="w")
    ops.remote_store(buffer, 0, ops.remote_load(buffer, 0) * 2)
    path = exported(abele.Session(ir), tmp_path)
    first.rmdir()
    with pytest.raises(RuntimeError, match="second"):
        abele.load(path, remote_dir=second)
    for loaded in (abele.load(path), abele.load(path, remote_dir=tmp_path)):
        loaded.run()
        assert_same(loaded.get_tensor_data("w"), f32(2, 4))


def test_shards_are_replaced_as_one(tmp_path):
    loaded = abele.load(exported(counter(), tmp_path, max_shard_bytes=16))
    older = set(tmp_path.iterdir())
    loaded.run(ONES)
    path = exported(loaded, tmp_path, max_shard_bytes=16)
    newer = set(tmp_path.iterdir())
    # Only the index keeps its name, so renaming it is the one step from old to new.
    assert len(older) == len(newer) > 2
    assert older & newer == {tmp_path / "program.abele.index.json"}
    assert abele.load(path).run(ONES)["sum"] == 12

    exported(loaded, tmp_path)
    assert list(tmp_path.iterdir()) == [path]


# Kinds of program.


def runs_alone(example):
    """Not those that need the launcher, nor those that count downloads, as saving makes one."""
    text = example.read_text()
    runs = "session.run(" in text or ").run(" in text
    return runs and "distributed" not in example.stem and '"downloads"' not in text


@pytest.mark.parametrize(
    "example", sorted(path.stem for path in GUIDE.glob("*.py") if runs_alone(path))
)
def test_each_run_of_the_guide_is_the_same_from_an_export(example, tmp_path, monkeypatch):
    run, compared = abele.Session.run, []

    def run_both(session, inputs=None):
        loaded = abele.load(exported(session, tmp_path))
        outputs = run(session, inputs or {})
        by_name = loaded.run({stream.name: array for stream, array in (inputs or {}).items()})
        assert len(by_name) == len(outputs)
        for stream, array in outputs.items():
            assert_same(by_name[stream.name], array)
        loaded.save_variables(tmp_path / "theirs")
        session.save_variables(tmp_path / "ours")
        compared.append((tmp_path / "theirs").read_bytes() == (tmp_path / "ours").read_bytes())
        return outputs

    monkeypatch.setattr(abele.Session, "run", run_both)
    monkeypatch.syspath_prepend(GUIDE)
    runpy.run_path(str(GUIDE / f"{example}.py"), run_name="__main__")
    assert compared
    assert all(compared)


def test_random_numbers_go_on_where_they_stopped(ir, tmp_path):
    seed = abele.variable(np.array([1, 2], np.uint32), name="seed")
    following, own = ops.split_random_seed(seed)
    ops.var_updates.copy_var_update_(seed, following)
    ops.host_store(
        drawn := abele.d2h_stream((5,), abele.float32, "drawn"), ops.random_normal(own, (5,))
    )
    session = abele.Session(ir)
    first = session.run()[drawn]
    second = abele.load(exported(session, tmp_path)).run()["drawn"]
    assert_same(second, session.run()[drawn])
    assert (first != second).all()


def test_library_calls(ir, tmp_path):
    x = np.arange(2 * 3 * 5 * 5, dtype=np.float32).reshape(2, 3, 5, 5) % 7
    w = abele.variable(np.ones((4, 3, 5, 5), np.float32))
    y = ops.conv(ops.host_load(abele.h2d_stream(x.shape, abele.float32, "x")), w)
    ops.host_store(abele.d2h_stream(y.shape, y.dtype, "y"), y)
    result = abele.load(exported(abele.Session(ir), tmp_path)).run({"x": x})["y"]
    assert_same(result[:, :, 0, 0], x.sum((1, 2, 3))[:, None].repeat(4, 1))


@pytest.mark.cpu_only
@pytest.mark.parametrize(("saving", "loading"), [(1, 3), (3, 1)])
def test_the_number_of_threads_is_the_loaders_choice(ir, tmp_path, saving, loading):
    x = np.arange(300 * 300, dtype=np.float32).reshape(300, 300) % 5
    y = ops.sum(abele.variable(x) @ abele.variable(x), axis=0)
    ops.host_store(abele.d2h_stream(y.shape, y.dtype, "y"), y)
    loaded = abele.load(exported(abele.Session(ir, threads=saving), tmp_path), threads=loading)
    assert_same(loaded.run()["y"], (x @ x).sum(0))


def test_a_custom_kernel_is_found_by_name(ir, tmp_path):
    y = NumpyOp(np.cumsum)(ops.host_load(abele.h2d_stream((3,), abele.float32, "x")))
    ops.host_store(abele.d2h_stream((3,), abele.float32, "y"), y)
    assert_same(abele.load(exported(abele.Session(ir), tmp_path)).run(ONES)["y"], f32(1, 2, 3))


def test_popxls_rules_for_streams_are_kept(tmp_path):
    ir = popxl.Ir()
    with ir.main_graph:
        a, b = (ops.host_load(popxl.h2d_stream((2,), popxl.int32, name="x")) for _ in range(2))
        ops.host_store(popxl.d2h_stream((2,), popxl.int32, name="y"), a - b)
    loaded = abele.load(exported(popxl.Session(ir, "ipu_model"), tmp_path))
    first, second = loaded.programs["main"].inputs
    assert loaded.run({first: f32(5, 7), second: f32(1, 2)})["y"].tolist() == [4, 5]


def test_any_text_is_a_name(tmp_path):
    names = ["a b", "é/✓", '"\\', "new\nline", "__metadata__"]
    loaded = abele.load(exported(echo(dict.fromkeys(names, ((), abele.int32))), tmp_path))
    outputs = loaded.run({name: np.int32(i) for i, name in enumerate(names)})
    assert [outputs[name + "'"] for name in names] == list(range(len(names)))


@pytest.mark.parametrize("name", ["__abele__/program", "__metadata__"])
def test_a_name_that_the_format_keeps_is_refused(ir, tmp_path, name):
    abele.variable(1.0, name=name)
    with pytest.raises(ValueError, match=name):
        exported(abele.Session(ir), tmp_path)
    assert not list(tmp_path.iterdir())
