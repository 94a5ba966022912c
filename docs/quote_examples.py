"""Writes examples.md from the programs in examples/guide. A test keeps the two in step."""

from pathlib import Path

PAGE = Path(__file__).with_name("examples.md")
GUIDE = PAGE.parents[1] / "examples" / "guide"

INTRODUCTION = """\
<!-- Written by quote_examples.py. Edit the programs, then run it. -->
# Examples

These are the programs of [examples/guide](../examples/guide). Each checks its own result. After
`./run build`, run one as `build/bin/autodiff` or `.venv/bin/python examples/guide/autodiff.py`.
`mnist` and its sharded form `mnist_rts` are in [examples/mnist](../examples/mnist).
"""

# The replicas and processes of the programs that need the launcher.
JOBS = {
    "distributed_simple_example": (2, 2),
    "distributed_rts_simple_example": (2, 2),
    "distributed_rts_simple_example_manual_remote_buffer": (2, 2),
    "distributed_rts_complex_example": (16, 8),
}

# The C files that serve both languages.
KERNELS = {"custom_op": "decayed_sum.c"}

TOPICS = {
    "Basics": ["simple_addition", "tensor_addition", "in_sequence"],
    "Graphs and calls": [
        "basic_graph",
        "create_multi_graphs_from_same_func",
        "multi_call_graph_input",
        "call_with_info",
        "linear",
    ],
    "Loops": ["repeat_graph_0", "repeat_graph_1", "repeat_graph_2"],
    "Gradients": ["autodiff"],
    "Adding an op": ["custom_op"],
    "Sessions": ["nested_session_contexts", "tensor_get_write", "tensor_get_write_adv"],
    "Code loading": ["code_loading", "code_loading_nested"],
    "Replicas and remote memory": [
        "replication",
        "remote_variable",
        "remote_variable_replica_grouped",
        "remote_rts_var",
        "rts_var",
    ],
    "Several processes": list(JOBS),
    "Float8": ["float8_inference"],
}


def quote(name: str) -> str:
    """Return the section for one program: its docstring, its Python and then its C++."""
    _, summary, code = (GUIDE / f"{name}.py").read_text().split('"""', 2)
    (cpp,) = (path for path in GUIDE.glob(f"{name}.*") if path.suffix in {".cpp", ".h"})
    if name in JOBS:
        flags = "--num-replicas {} --num-instances {}".format(*JOBS[name])
        summary += f"\n\n```sh\nbuild/bin/abele-launch {flags} build/bin/{name}\n```"
    if name in KERNELS:
        summary += f"\n\n```c\n{(GUIDE / KERNELS[name]).read_text()}```"
    return (
        f"### {name}\n\n{summary}\n\n"
        f"```python\n{code.lstrip()}```\n\n"
        f"<details><summary>{cpp.name}</summary>\n\n```cpp\n{cpp.read_text()}```\n\n</details>\n"
    )


def page() -> str:
    """Return the whole page."""
    sections = [INTRODUCTION]
    for topic, names in TOPICS.items():
        sections += [f"## {topic}\n", *map(quote, names)]
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page())
