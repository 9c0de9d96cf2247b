"""Deploying to the local service with the real CDK CLI, and running what was deployed."""

from agentcore_memory_local.deploy.hooks import install

__all__ = ["install"]
