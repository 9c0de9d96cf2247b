"""The reference app.

-c reader_account=ACCOUNT   lets that account read one tenant, and adds its stack
-c traces=true              delivers traces; needs CloudWatch Transaction Search
"""

from aws_cdk import App, Environment

from stacks.reader import ReaderStack
from stacks.support import SupportStack

app = App()
reader_account = app.node.try_get_context("reader_account")
traces = app.node.try_get_context("traces") in (True, "true")

SupportStack(app, "SupportMemory", reader_account=reader_account, traces=traces)
if reader_account:
    ReaderStack(app, "SupportMemoryReader", env=Environment(account=reader_account))
app.synth()
