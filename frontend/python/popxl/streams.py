"""Streams between the host and the device."""

from abele import DeviceToHostStream, HostToDeviceStream, d2h_stream, h2d_stream

__all__ = ["DeviceToHostStream", "HostToDeviceStream", "d2h_stream", "h2d_stream"]
