"""Log every change of a record, without its text."""

import json

from agentcore_memory.handlers import Change, RecordCreated, RecordDeleted, RecordUpdated, on_change


@on_change
def handle(change: Change) -> None:
    if isinstance(change, RecordCreated | RecordUpdated):
        print(json.dumps({"change": change.type, "record": change.record_id, "namespace": change.namespace}))
    elif isinstance(change, RecordDeleted):
        print(json.dumps({"change": change.type, "record": change.record_id}))
