"""Two hosts on one machine: namespaces joined by a virtual cable, and an sshd in the second.

The namespaces have no names and no other link, so they touch nothing of the machine's, and vanish
with their processes.
"""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

from jobs import BUILD, LAUNCHER, Job, wait_until

ADDRESSES = {"near": "10.77.0.1", "far": "10.77.0.2"}
UNSHARE = ("unshare", "--net", "--uts", "--mount", "--ipc")
SSHD = shutil.which("sshd", path=f"/usr/sbin:{BUILD}/sshd/usr/sbin")


def what_is_lacking():
    """Return why there cannot be two hosts here, or None."""
    for tool in ("unshare", "nsenter", "ip", "ssh", "ssh-keygen"):
        if not shutil.which(tool):
            return f"{tool} is not installed"
    if not SSHD:
        return "there is no sshd; ./run test unpacks one"
    probe = (*UNSHARE, "sh", "-c", "ip link add type veth && mount -t tmpfs none /run")
    if os.geteuid() != 0 or subprocess.run(probe, capture_output=True, check=False).returncode:
        return "this needs root, with the privilege to make namespaces and a veth link"
    return None


class TwoHosts:
    def __init__(self, folder: Path, cleanup: contextlib.ExitStack, starts_sshd=True):
        self._folder = folder
        self._write_files()
        self._holders = {name: self._create(name, cleanup) for name in ADDRESSES}
        self._shell("near", f"ip link add cable type veth peer cable netns {self._holders['far']}")
        for name, address in ADDRESSES.items():
            self._shell(name, f"ip address add {address}/24 dev cable; ip link set cable up")
        if starts_sshd:
            cleanup.enter_context(Job(*self.enter("far"), folder / "bin/sshd", "-D", "-e"))
            assert wait_until(lambda: ":22 " in self._shell("far", "ss -ltn")), (
                "sshd does not start"
            )

    def settings(self):
        """Return the variables with which ssh and sshd find their files."""
        return {
            "OMPI_MCA_plm_rsh_args": f"-F {self._folder}/ssh_config",
            "OMPI_MCA_orte_tmpdir_base": str(self._folder),
            "PATH": f"{self._folder}/bin:{os.environ['PATH']}",
        }

    def start(self, *words, env=None):
        """Start abele-launch on the near host, for both."""
        command = (*self.enter("near"), LAUNCHER, "--hosts", "near,far", *words)
        return Job(*command, env={**self.settings(), **(env or {})})

    def launch(self, *words, env=None):
        with self.start(*words, env=env) as job:
            return job.finish(linger=10)

    def bytes_from_far(self):
        (link,) = json.loads(self._shell("near", "ip -json -stats link show cable"))
        return link["stats64"]["rx"]["bytes"]

    @contextlib.contextmanager
    def cable_cut(self):
        self._shell("far", "ip link set cable down")
        try:
            yield
        finally:
            self._shell("far", "ip link set cable up; ip neigh flush all")
            self._shell("near", "ip neigh flush all")

    def _write_files(self):
        folder = self._folder
        for key in ("host_key", "user_key"):
            subprocess.run(
                ["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True
            )
        files = {
            "hosts": ["127.0.0.1 localhost", *(f"{ip} {name}" for name, ip in ADDRESSES.items())],
            "passwd": [f"root:*:0:0::{folder}:/bin/sh", "sshd:*:100:65534::/run/sshd:/bin/false"],
            "shadow": ["root:*:::::::"],
            "known_hosts": [f"far,{ADDRESSES['far']} " + (folder / "host_key.pub").read_text()],
            "ssh_config": [
                "BatchMode yes",
                f"IdentityFile {folder}/user_key",
                f"UserKnownHostsFile {folder}/known_hosts",
                "SendEnv ABELE_TEST_JOB",
            ],
            "sshd_config": [
                f"ListenAddress {ADDRESSES['far']}",
                f"HostKey {folder}/host_key",
                f"AuthorizedKeysFile {folder}/user_key.pub",
                "AuthenticationMethods publickey",
                "StrictModes no",
                "PidFile none",
                # So that Open MPI's daemon counts among the job's processes.
                "AcceptEnv ABELE_TEST_JOB",
            ],
        }
        files["bin/sshd"] = ["#!/bin/sh", f'exec {SSHD} -f {folder}/sshd_config "$@"']
        (folder / "bin").mkdir()
        for name, lines in files.items():
            (folder / name).write_text("".join(f"{line}\n" for line in lines))
        (folder / "bin/sshd").chmod(0o700)

    def _create(self, name, cleanup):
        script = f"""
            echo {name} >/proc/sys/kernel/hostname
            ip link set lo up
            for file in hosts passwd shadow; do mount --bind "$0/$file" /etc/$file; done
            mount -t tmpfs none /dev/shm
            mount -t tmpfs none /run
            mkdir -m 755 /run/sshd
            echo ready
            exec sleep 3600"""
        holder = cleanup.enter_context(Job(*UNSHARE, "sh", "-ec", script, self._folder))
        holder.await_ready()
        return holder.process.pid

    def enter(self, name):
        return ("nsenter", f"--target={self._holders[name]}", *UNSHARE[1:], f"--wd={Path.cwd()}")

    def _shell(self, name, script):
        return subprocess.check_output([*self.enter(name), "sh", "-ec", script], text=True)
