"""Storage outside the device's memory."""

from abele import RemoteBuffer, remote_buffer

__all__ = ["RemoteBuffer", "remote_buffer"]
