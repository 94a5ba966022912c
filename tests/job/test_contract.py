"""The arguments, variables and outcome files of one host."""

import json
import os
import signal

import pytest

from jobs import AWKWARD_WORDS, wait_until


def test_arguments(host):
    given = {"lr": "1e-3", "k": "2", "amp": "true", "opt": "adamw", "backend": '"gloo"', "a-b_c": 7}
    reserved = {
        "sagemaker_x": "1",
        "_tuning_objective_metric": "a",
        "default_user_module_name": "b",
    }
    host.give(**given, **reserved).train()
    assert (
        " ".join(host.report()["argv"])
        == "--a-b_c 7 --amp True --backend gloo -k 2 --lr 0.001 --opt adamw"
    )
    assert (host.base / "output/success").read_bytes() == b""


def test_values_are_written_as_python_writes_them(host):
    texts = [
        *(
            "null",
            "false",
            "-0",
            "1.0",
            "1e15",
            "1e16",
            "1e-5",
            "18446744073709551615",
            "007",
            " 1 ",
        ),
        *(
            '"\\"2\\""',
            '"é"',
            "[]",
            """[1, 2.50, null, true, "a'b", "c\\"'\\n\\u0001é", {"a": []}]""",
        ),
        *('{"b": "x y", "a": [1], "c": null}', "{broken", "123456789012345678901234567890"),
    ]
    host.give(**{f"k{i:02}": text for i, text in enumerate(texts)}).train()
    report = host.report()
    for i, (text, argument) in enumerate(zip(texts, report["argv"][1::2], strict=True)):
        try:
            value = json.loads(text)
        except ValueError:
            value = text
        compact = json.dumps(value, separators=(",", ":"), sort_keys=True)
        variable = "" if value is None else value if isinstance(value, str) else compact
        if isinstance(value, dict):
            value = ",".join(f"{key}={member}" for key, member in sorted(value.items()))
        assert argument == ("" if value is None else str(value)), text
        assert report["env"][f"SM_HP_K{i:02}"] == variable, text


@pytest.mark.parametrize("program", ["train.py", "a b;$x.py", "-x.py"])
def test_text_stays_text(host, program):
    host.give(
        program, **{f"k{i:02}": json.dumps(word) for i, word in enumerate(AWKWARD_WORDS)}
    ).train()
    assert host.report()["argv"][1::2] == AWKWARD_WORDS


def test_variables(host):
    channels = {"train-set": {"TrainingInputMode": "File"}, "eval": {"ContentType": "text/csv"}}
    host.configure("inputdataconfig", channels)
    host.give(
        n="2", sagemaker_extra="true", sagemaker_region='"x"', sagemaker_job_name='"mine"'
    ).train()
    report, base = host.report(), host.base
    ours = {name[3:]: value for name, value in report["env"].items() if name.startswith("SM_")}
    view = json.loads(ours.pop("TRAINING_ENV"))
    assert ours.pop("NUM_GPUS") == str(view["num_gpus"])
    assert ours == {
        "MODEL_DIR": f"{base}/model",
        "INPUT_DIR": f"{base}/input",
        "INPUT_CONFIG_DIR": f"{base}/input/config",
        "OUTPUT_DIR": f"{base}/output",
        "OUTPUT_DATA_DIR": f"{base}/output/data",
        "OUTPUT_INTERMEDIATE_DIR": f"{base}/output/intermediate",
        "CHANNEL_EVAL": f"{base}/input/data/eval",
        "CHANNEL_TRAIN-SET": f"{base}/input/data/train-set",
        "HPS": '{"n":2}',
        "HP_N": "2",
        "USER_ARGS": '["-n","2"]',
        "FRAMEWORK_PARAMS": '{"sagemaker_extra":true}',
        "CHANNELS": '["eval","train-set"]',
        "INPUT_DATA_CONFIG": json.dumps(channels, separators=(",", ":"), sort_keys=True),
        "RESOURCE_CONFIG": '{"current_host":"algo-1","hosts":["algo-1"]}',
        "HOSTS": '["algo-1"]',
        "CURRENT_HOST": "algo-1",
        "NETWORK_INTERFACE_NAME": "eth0",
        "NUM_CPUS": str(len(os.sched_getaffinity(0))),
        "NUM_NEURONS": "0",
        "CURRENT_INSTANCE_TYPE": "local" if view["num_gpus"] == 0 else "local_gpu",
        "CURRENT_INSTANCE_GROUP": "homogeneousCluster",
        "CURRENT_INSTANCE_GROUP_HOSTS": '["algo-1"]',
        "INSTANCE_GROUPS": '["homogeneousCluster"]',
        "INSTANCE_GROUPS_DICT": '{"homogeneousCluster":{"hosts":["algo-1"],'
        '"instance_group_name":"homogeneousCluster","instance_type":"local"}}',
        "DISTRIBUTION_INSTANCE_GROUPS": "[]",
        "IS_HETERO": "false",
        "USER_ENTRY_POINT": "train.py",
        "MODULE_NAME": "train",
        "MODULE_DIR": f"{base}/code",
        "FRAMEWORK_MODULE": "",
        "LOG_LEVEL": "20",
    }
    assert (view["job_name"], view["master_hostname"], view["is_master"]) == (
        "mine",
        "algo-1",
        True,
    )
    assert (view["hyperparameters"], view["channel_input_dirs"]["eval"]) == (
        {"n": 2},
        ours["CHANNEL_EVAL"],
    )
    assert (report["cwd"], report["env"]["ABELE_RESUME_DIR"]) == (
        f"{base}/code",
        f"{base}/checkpoints",
    )


def test_a_failure_puts_the_cause_first(host):
    host.give().train()
    text = "import sys\nsys.stderr.buffer.write(b'noise\\n' * 9999 + b'\\xff\\n')\n"
    text += "raise KeyError('the cause')"
    failure = host.give(text=text, note="x" * 2000).failure()
    assert failure.startswith('ExecuteUserScriptError:\nExitCode 1\nErrorMessage "noise\n')
    assert "KeyError: 'the cause'\"\nCommand " in failure[:1024]


@pytest.mark.parametrize(
    ("text", "words"),
    [("exit 7", "ExitCode 7\n"), ("kill -9 $$", "ExitCode 137\nIt was killed, perhaps")],
)
def test_the_launcher_exits_with_1(host, text, words):
    assert words in host.give("train.sh", text).failure()


@pytest.mark.parametrize("text", ["'CAUSE' + 'x' * 3000", "'bar\\r' * 3000 + 'CAUSE'"])
def test_a_long_last_line_keeps_its_cause(host, text):
    assert "CAUSE" in host.give(text=f"raise SystemExit({text})").failure()[:1024]


@pytest.mark.parametrize("status", [0, 3])
def test_the_programs_own_failure_file_stays(host, status):
    assert (
        host.give("train.sh", f'echo mine >"$SM_OUTPUT_DIR/failure"; exit {status}').failure()
        == "mine\n"
    )


def test_a_fault_of_the_launchers_exits_with_its_errno(host):
    host.give(text=None).write("code", "")
    assert host.failure(status=20).startswith("Framework Error: ")


RESOURCES = {"current_host": "a", "hosts": ["a"]}


@pytest.mark.parametrize(
    ("file", "fields", "words"),
    [
        ("hyperparameters", {}, '"sagemaker_program" is missing'),
        ("hyperparameters", {"sagemaker_program": "5"}, '"sagemaker_program" must be text'),
        ("hyperparameters", {"a": "x\0y"}, '"a" has a zero byte'),
        ("hyperparameters", {"a=b": "1"}, '"a=b" cannot be a name'),
        (
            "hyperparameters",
            {"sagemaker_program": "a", "sagemaker_mpi_enabled": "2"},
            '"sagemaker_mpi_enabled" must be true or false',
        ),
        ("hyperparameters", {"sagemaker_program": "a", "b": "é" * 30_000}, "is too large"),
        ("hyperparameters", [], "is not a JSON object"),
        ("resourceconfig", {"current_host": "a"}, '"hosts" is missing'),
        ("resourceconfig", {**RESOURCES, "hosts": "a"}, '"hosts" must be a list'),
        ("resourceconfig", {**RESOURCES, "hosts": ["a", "a"]}, '"hosts" lists "a" twice'),
        ("resourceconfig", {**RESOURCES, "current_host": "b"}, "\"current_host\" is 'b'"),
        (
            "resourceconfig",
            {**RESOURCES, "network_interface_name": "$(x)"},
            '"network_interface_name" is not',
        ),
        (
            "resourceconfig",
            {**RESOURCES, "instance_groups": [{}]},
            '"instance_group_name" is missing',
        ),
        ("inputdataconfig", {"train": 1}, '"train" must be an object'),
        (
            "inputdataconfig",
            {"train": {"TrainingInputMode": "Pipe"}},
            'in "train", "TrainingInputMode" is \'Pipe\'',
        ),
    ],
)
def test_malformed_configuration(host, file, fields, words):
    host.give().configure(file, fields)
    failure = host.failure()
    assert failure.startswith(f"Framework Error: {host.base}/input/config/{file}.json")
    assert words in failure


@pytest.mark.parametrize("text", ["", '{"a": "1",}', '{"a": "1", "a": "2"}', "[" * 100_000])
def test_what_is_not_json(host, text):
    host.write("input/config/hyperparameters.json", text)
    assert "hyperparameters.json " in host.failure()


def test_nccl_needs_a_gpu(host):
    host.give().train()
    if host.report()["env"]["SM_NUM_GPUS"] == "0":
        assert '"backend" is nccl, which needs a GPU' in host.give(backend='"nccl"').failure()
    else:
        host.give(backend='"nccl"').train()


SLOW_TO_STOP = """
import os, signal, sys, time
def stop(*_):
    time.sleep(0.5)
    open(os.environ["SM_MODEL_DIR"] + "/saved", "w").close()
    sys.exit(int(os.environ["SM_HP_STATUS"]))
signal.signal(signal.SIGTERM, stop)
print("ready")
time.sleep(100)
"""


@pytest.mark.parametrize(
    ("program", "status", "expected"),
    [
        ("train.py", 0, (143, [])),
        ("train.py", 143, (143, [])),
        ("train.py", 2, (1, ["failure"])),
        ("around.sh", 0, (143, [])),
        ("around.sh", 2, (1, ["failure"])),
    ],
)
def test_a_stopped_run_has_time_to_save_and_is_no_success(host, program, status, expected):
    host.write("code/around.sh", 'setsid "$ABELE_JOB_PYTHON" train.py; true')
    host.write("code/train.py", SLOW_TO_STOP)
    with host.give(program, None, status=status).start() as job:
        job.await_ready()
        job.process.send_signal(signal.SIGTERM)
        assert (job.finish().returncode, host.outcome()) == expected
    assert (host.base / "model/saved").exists()


def test_nothing_outlives_a_launcher_that_is_killed(host):
    with host.give("train.sh", "sleep 100 & echo ready; wait").start() as job:
        job.await_ready()
        job.process.kill()
        assert wait_until(lambda: not job.processes(), 30)
