"""abele-job local, and MNIST with the Trainer as its job."""

import re
import signal
import sys
import tarfile
from pathlib import Path

import pytest

import abele
from jobs import BUILD, Job, run
from platforms import ABELE_JOB, REPORT, local, members

MNIST = Path(__file__).parents[2] / "examples/mnist"
FASHION_MNIST = "/usr/share/datasets/fashion-mnist"


def test_the_archives():
    Path("data").mkdir()
    Path("train.sh").write_text(
        'cd "$SM_MODEL_DIR"; touch -- "-a\\b" "$SM_CHANNEL_MINE/seen"; exit "$2"'
    )
    local("train.sh", "--channel", "mine=data", "--set", "status=3", status=1)
    assert Path("data/seen").exists()
    assert members("model.tar.gz") == {"-a\\b"}
    assert members("output.tar.gz") == {"data", "intermediate", "failure"}
    local("train.sh", "--channel", "mine=data", "--set", "status=0")
    assert members("output.tar.gz") == {"data", "intermediate", "success"}


def test_the_job_may_lie_among_its_sources():
    Path("train.py").write_text(REPORT)
    local("--source", ".", "train.py")
    assert [path.name for path in Path("job/host-1/code").iterdir()] == ["train.py"]


@pytest.mark.usefixtures("_open_mpi")
def test_hosts_share_the_model_folder():
    Path("train.py").write_text(REPORT)
    local("train.py", "--hosts", 2, "--processes-per-host", 2)
    assert members("model.tar.gz") == {f"{rank}.json" for rank in range(4)}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it(number):
    Path("train.sh").write_text("echo ready; sleep 100")
    with Job(ABELE_JOB, "local", "train.sh") as job:
        job.await_ready()
        assert "a job is running" in local("train.sh", status=1).stderr
        job.process.send_signal(number)
        assert job.finish().returncode == 143
    assert members("output.tar.gz") == {"data", "intermediate"}


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["absent.py"], 1, "there is no "),
        (["train.py", "--dir", "."], 1, "is not empty, and is not the folder of an earlier job"),
        (["train.py", "--channel", "a=absent"], 1, "needs a folder"),
        (["train.py", "--set", "lr"], 2, "is not KEY=VALUE"),
        (["train.py", "--hosts", "0"], 2, "--hosts"),
    ],
)
def test_mistakes(words, status, message):
    Path("train.py").touch()
    assert message in local(*words, status=status).stderr
    assert [path.name for path in Path().iterdir()] == ["train.py"]


def accuracy_in(text):
    (percent,) = re.findall(r"test accuracy: (.*)%", text)
    return float(percent)


@pytest.mark.usefixtures("_open_mpi")
@pytest.mark.parametrize(
    "words",
    [
        ("--source", MNIST, "mnist_trainer.py", "--hosts", 2),
        (BUILD / "bin/mnist_trainer", "--processes-per-host", 2),
    ],
    ids=["python", "cpp"],
)
def test_mnist_as_a_job_of_two_processes(words):
    flags = ("--set", "backend=gloo", "--set", "amp=false", "--set", "batch_size=50")
    done = local(*words, "--channel", f"training={FASHION_MNIST}", *flags)
    assert accuracy_in(done.stdout) > 82
    assert "600/600" in done.stderr
    assert members("model.tar.gz") == {"model.safetensors"}
    assert abele.load_tensors("job/model")["0.weight"].shape == (128, 784)


def test_both_languages_train_alike():
    commands = [BUILD / "bin/mnist_trainer"], [sys.executable, MNIST / "mnist_trainer.py"]
    in_cpp, in_python = (accuracy_in(run(*words, "--amp", "True").stdout) for words in commands)
    assert in_cpp > 82
    assert in_python == pytest.approx(in_cpp, abs=0.5)


def test_checkpoints_serve_only_the_same_job_unless_asked():
    Path("train.sh").write_text('echo "$2" >>"$ABELE_RESUME_DIR/log"')
    for _ in range(2):
        local("train.sh", "--set", "lr=1")
    assert "other settings" in local("train.sh", "--set", "lr=2", status=1).stderr
    local("train.sh", "--set", "lr=3", "--resume")
    assert Path("job/checkpoints/log").read_text().split() == ["1", "1", "3"]
    assert "makes anew" in local("job/host-1/code/train.sh", status=1).stderr
    assert Path("job/host-1/code/train.sh").exists()


@pytest.mark.usefixtures("_open_mpi")
@pytest.mark.parametrize("others", ["exit 0", "sleep 100"])
def test_the_archive_has_one_outcome_with_the_cause(others):
    Path("train.sh").write_text(f"test $RANK = 0 || {others}; sleep 0.5; echo why >&2; exit 2")
    local("train.sh", "--hosts", 2, status=1)
    with tarfile.open("job/output.tar.gz") as archive:
        assert [name for name in archive.getnames() if name in ("failure", "success")] == [
            "failure"
        ]
        assert b"why" in archive.extractfile("failure").read()
