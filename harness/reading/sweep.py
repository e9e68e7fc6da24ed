"""The former home of two names."""

from harness.reading.origin import FILE, ZONE

__all__ = ["FILE", "ZONE"]
