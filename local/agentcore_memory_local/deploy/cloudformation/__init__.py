"""A CloudFormation for the real CDK CLI. moto's own loses outputs and ignores deletion policies."""
