"""The systems that packages are tried on: this one, this one without the checkout, and new ones."""

import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import abele

CHECKOUT = Path(__file__).resolve().parents[2]
# The package that the tests import is <build>/python/abele.
BUILD = Path(abele.__file__).parents[2]
DATASET = Path("/usr/share/datasets/fashion-mnist")

# With no network but its own loopback, and with nothing that outlives the command.
SANDBOX = ["bwrap", "--unshare-net", "--unshare-pid", "--die-with-parent"]
KERNEL_FOLDERS = ["--dev", "/dev", "--proc", "/proc"]


def run(*words, **options):
    """Runs a command that must succeed, and gives its standard output."""
    arguments = [str(word) for word in words]
    done = subprocess.run(arguments, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{arguments} gave {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


@dataclass
class System:
    """Runs commands as a user whose home is `home`, with nothing of the tests' environment."""

    home: Path
    entrance: list = field(default_factory=list)
    path: str = "/usr/bin:/bin"

    def use(self, prefix):
        self.path = f"{prefix}/bin:{self.path}"

    def run(self, *words):
        environment = {"HOME": str(self.home), "PATH": self.path}
        return run(*self.entrance, *words, cwd=self.home, env=environment, timeout=600)

    def debian_packages(self):
        return self.run("dpkg-query", "--show", "--showformat=${Package} ").split()


def without_checkout(home):
    """This system, with empty folders in place of the checkout and the build."""
    hidden = [word for folder in (BUILD.resolve(), CHECKOUT) for word in ("--tmpfs", folder)]
    system = System(home, [*SANDBOX, "--bind", "/", "/", *KERNEL_FOLDERS, *hidden])
    assert system.run("find", CHECKOUT, "-type", "f") == ""
    return system


def new_debian(folder, *packages):
    """The least Debian 12 in which apt has installed these packages, given by name or as files."""
    root, home, archive = folder / "root", folder / "home", folder / "root.tar"
    mirrors = run(
        *("apt-get", "indextargets", "--format", "deb $(REPO_URI) $(RELEASE) $(COMPONENT)"),
        *("Origin: Debian", "Identifier: Packages"),
    )
    assert mirrors, "apt knows no mirror of Debian; run apt-get update"
    proxies = run("apt-config", "dump", "Acquire::http::Proxy", "Acquire::https::Proxy")
    run(
        *("mmdebstrap", "--variant=apt", *(f"--aptopt={line}" for line in proxies.splitlines())),
        "--hook-dir=/usr/share/mmdebstrap/hooks/file-mirror-automount",
        *(f"--include={package}" for package in packages),
        *("bookworm", archive, "-"),
        input=mirrors,
    )
    # By way of an archive, so that the files belong to whoever runs the tests.
    root.mkdir()
    run("tar", "--extract", "--exclude=./dev/*", "--file", archive, "--directory", root)
    archive.unlink()
    home.mkdir()
    shared = ["--bind", home, home, "--ro-bind", DATASET, DATASET, "--ro-bind", "/sys", "/sys"]
    return System(home, [*SANDBOX, "--bind", root, "/", *KERNEL_FOLDERS, *shared])
