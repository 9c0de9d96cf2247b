import copy
import json

from strands.models import Model


class ScriptedModel(Model):
    """Gives its replies in order, then "Noted.". A reply is text, a (tool, input) pair or a stream event."""

    def __init__(self, *replies):
        self.replies = list(replies)
        self.calls = []

    def update_config(self, **config):
        raise NotImplementedError

    def get_config(self):
        return {}

    def structured_output(self, *args, **kwargs):
        raise NotImplementedError

    async def stream(self, messages, *args, **kwargs):
        self.calls.append(copy.deepcopy(messages))
        reply = self.replies.pop(0) if self.replies else "Noted."
        yield {"messageStart": {"role": "assistant"}}
        if isinstance(reply, tuple):
            use = {"toolUseId": f"t{len(self.calls)}", "name": reply[0]}
            yield {"contentBlockStart": {"start": {"toolUse": use}}}
            yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(reply[1])}}}}
        else:
            yield {"contentBlockDelta": {"delta": {"text": reply if isinstance(reply, str) else "Blocked."}}}
        yield {"contentBlockStop": {}}
        if isinstance(reply, dict):
            yield reply
        yield {"messageStop": {"stopReason": "tool_use" if isinstance(reply, tuple) else "end_turn"}}
