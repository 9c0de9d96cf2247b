"""pytest fixtures for a local AgentCore Memory."""
