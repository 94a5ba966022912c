"""Plays the platform's part for one host."""

import json
import sys
import tarfile
import uuid
from pathlib import Path

from jobs import BUILD, Job, run

ABELE_JOB = BUILD / "bin/abele-job"
PYTHON = {"ABELE_JOB_PYTHON": sys.executable}
REPORT = """
import json, os, sys
report = {"argv": sys.argv[1:], "cwd": os.getcwd(), "env": dict(os.environ)}
with open(f"{os.environ['SM_MODEL_DIR']}/{os.environ['RANK']}.json", "w") as file:
    json.dump(report, file)
"""


class Host:
    def __init__(self, base, name="algo-1", hosts=("algo-1",), **resources):
        self.base = base
        self.env = {**PYTHON, "SAGEMAKER_BASE_DIR": str(base)}
        self.env["ABELE_JOB_ADDRESSES"] = ",".join(f"{each}=127.0.0.1" for each in hosts)
        self.configure("resourceconfig", {"current_host": name, "hosts": hosts, **resources})
        self.configure("inputdataconfig", {})

    def write(self, path, text):
        file = self.base / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def configure(self, name, fields):
        self.write(f"input/config/{name}.json", json.dumps(fields))

    def give(self, program="train.py", text=REPORT, **hyperparameters):
        if text is not None:
            self.write(f"code/{program}", text)
        self.configure(
            "hyperparameters", {"sagemaker_program": json.dumps(program), **hyperparameters}
        )
        return self

    def start(self, *before, **env):
        return Job(*before, ABELE_JOB, "train", env={**self.env, **env})

    def train(self, status=0, **env):
        with self.start(**env) as job:
            done = job.finish()
        assert done.returncode == status, done.stderr
        assert self.outcome() == (["failure"] if status else ["success"])
        return done

    def outcome(self):
        return [name for name in ("failure", "success") if (self.base / "output" / name).exists()]

    def failure(self, status=1, **env):
        self.train(status, **env)
        return (self.base / "output/failure").read_text()

    def report(self, rank=0):
        return json.loads((self.base / f"model/{rank}.json").read_text())


def cluster(folder, count=2, **resources):
    """With names that no other job on this machine has."""
    names = [f"algo-{number}-{uuid.uuid4().hex[:5]}" for number in range(count)]
    return [Host(folder / name, name, names, **resources) for name in names]


def local(*words, status=0):
    done = run(ABELE_JOB, "local", *words, env=PYTHON, linger=10)
    assert done.returncode == status, done.stderr
    return done


def members(archive):
    with tarfile.open(Path("job", archive)) as file:
        return set(file.getnames())
