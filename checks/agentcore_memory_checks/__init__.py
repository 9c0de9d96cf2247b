"""Rules that catch a misconfigured AgentCore Memory before it is deployed."""

from agentcore_memory_checks.engine import check_memory, check_resource_policy, check_template
from agentcore_memory_checks.findings import Finding, Report

__all__ = ["Finding", "Report", "check_memory", "check_resource_policy", "check_template"]
