"""The reference stacks that `app.py` deploys."""
