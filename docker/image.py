"""Prints the name of an image for training jobs, and if asked builds it and pushes it."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def release() -> str:
    project = (HERE.parent / "CMakeLists.txt").read_text()
    return str(re.findall(r"project\(abele VERSION ([\d.]+)", project)[0])


def reference(flags: argparse.Namespace) -> str:
    tag = flags.tag or f"{release()}-{flags.processor}-py3"
    registry = f"{flags.account}.dkr.ecr.{flags.region}.amazonaws.com/" if flags.account else ""
    name = flags.name or ("abele-no-mpi" if flags.no_mpi else "abele")
    return f"{registry}{name}:{tag}"


def has_cuda(wheel: Path) -> bool:
    with zipfile.ZipFile(wheel) as archive:
        return any(name.endswith("libabele_cuda.so") for name in archive.namelist())


def build(flags: argparse.Namespace) -> None:
    wheels = [flags.wheel] if flags.wheel else list(HERE.parent.glob("build/packages/*.whl"))
    if not wheels:
        sys.exit("image.py: there is no wheel; ./run wheel makes one")
    if flags.processor == "gpu" and not any(map(has_cuda, wheels)):
        sys.exit("image.py: the wheel was built without CUDA; see docs/gpu.md")
    recipe = HERE / ("Dockerfile" if flags.no_mpi else f"Dockerfile.dlc.{flags.processor}")
    with tempfile.TemporaryDirectory() as context:
        for file in (*wheels, HERE / "set_up.sh"):
            shutil.copy(file, context)
        command = ["docker", "build", f"--file={recipe}", f"--tag={reference(flags)}", context]
        subprocess.run(command, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--processor", choices=("cpu", "gpu"), default="cpu")
    add("--no-mpi", action="store_true", help="a smaller image, for one process on CPUs")
    add("--name", help="by default abele, or abele-no-mpi")
    add("--tag", help="by default <release>-<processor>-py3")
    add("--account", help="an AWS account, whose registry the name then begins with")
    add("--region", default="us-west-2")
    add("--wheel", type=Path, help="by default the one in build/packages")
    add("--build", action="store_true")
    add("--push", action="store_true", help="you must be logged in to the registry")
    flags = parser.parse_args()
    if flags.no_mpi and flags.processor == "gpu":
        parser.error("the image without MPI is for CPUs")
    try:
        if flags.build:
            build(flags)
        if flags.push:
            subprocess.run(["docker", "push", "--", reference(flags)], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"image.py: {error}")
    print(reference(flags))


if __name__ == "__main__":
    main()
