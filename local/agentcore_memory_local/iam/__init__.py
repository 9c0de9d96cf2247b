"""IAM for the local service: who is calling, and what their policies allow."""
