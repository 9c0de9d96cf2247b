"""Bridges to agent frameworks. Each needs its own extra."""
