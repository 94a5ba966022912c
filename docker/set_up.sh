#!/bin/sh
# Installs the wheel that lies beside it into an Ubuntu image, and with --mpi what several hosts need.
set -eu
export DEBIAN_FRONTEND=noninteractive
install() { apt-get install --yes --no-install-recommends "$@"; }

# The wheel is for Python 3.11, which Ubuntu 24.04 does not have.
apt-get update
install ca-certificates gpg-agent software-properties-common
add-apt-repository --yes ppa:deadsnakes/ppa
install python3.11-venv
python3.11 -m venv /opt/abele
# awscli fetches code from s3:// addresses.
/opt/abele/bin/pip install --no-cache-dir "$(dirname "$0")"/*.whl awscli

if [ "${1:-}" = --mpi ]; then
  install openmpi-bin openssh-client openssh-server
  # All hosts of a job run this image, so its key lets them, and only its holders, log in.
  mkdir -p /run/sshd /root/.ssh
  ssh-keygen -q -t ed25519 -N "" -f /root/.ssh/id_ed25519
  cp /root/.ssh/id_ed25519.pub /root/.ssh/authorized_keys
  echo "* $(cat /etc/ssh/ssh_host_ed25519_key.pub)" >/root/.ssh/known_hosts
  echo "PasswordAuthentication no" >/etc/ssh/sshd_config.d/abele.conf
fi
rm -r /var/lib/apt/lists/* "$(dirname "$0")"
