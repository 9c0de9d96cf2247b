"""The resource types that a local stack may hold."""
