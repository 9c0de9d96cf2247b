import json
import os
import pty
import termios
import threading
import uuid
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from agentcore_memory import MemorySpec

HOSTILE = "[bold]x[/bold] [/nope] \x1b]0;title\x07\x1b[2J \x9b31m \u202e\rend"
SPELLED_OUT = r"[bold]x[/bold] [/nope] \x1b]0;title\x07\x1b[2J \x9b31m \u202e\rend"
FAST = [
    f"--quota={name}=1000"
    for name in (
        *("DeleteEvent", "DeleteEvent/session", "ListEvents/session", "ListActors", "ListSessions"),
        *("ListMemoryRecords", "BatchDeleteMemoryRecords"),
    )
]


def spec(*strategies, **options):
    return MemorySpec(name=f"m{uuid.uuid4().hex[:12]}", strategies=strategies, **options)


def credentials(service, *statements):
    """The environment of a role that has these IAM statements."""
    iam, name = service.session().client("iam"), uuid.uuid4().hex
    role = iam.create_role(RoleName=name, AssumeRolePolicyDocument="{}")["Role"]["Arn"]
    policy = json.dumps({"Version": "2012-10-17", "Statement": statements})
    iam.put_role_policy(RoleName=name, PolicyName="only", PolicyDocument=policy)
    keys = service.session(role=role).get_credentials()
    return {
        "AWS_ACCESS_KEY_ID": keys.access_key,
        "AWS_SECRET_ACCESS_KEY": keys.secret_key,
        "AWS_SESSION_TOKEN": keys.token,
    }


def denied(service, *operations):
    """The environment of a role that may do anything else."""
    actions = [f"bedrock-agentcore:{operation}" for operation in operations]
    allow = {"Effect": "Allow", "Action": "*", "Resource": "*"}
    return credentials(service, allow, {"Effect": "Deny", "Action": actions, "Resource": "*"})


def foreign_event(memory, actor_id, session_id, payload):
    """An event as another tool would write it."""
    memory.transport.call(
        "CreateEvent",
        actorId=actor_id,
        sessionId=session_id,
        eventTimestamp=datetime.now(UTC),
        payload=payload,
    )


def in_terminal(acmem, *arguments, typed=""):
    """The exit status, and all that an 80-column terminal received."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (24, 80))
    env = {"TERM": "xterm", "COLUMNS": "80"}
    with acmem.start(*arguments, stdin=theirs, stdout=theirs, stderr=theirs, env=env) as process:
        os.close(theirs)
        os.write(ours, typed.encode())
        received = b""
        with suppress(OSError):  # Linux's way to say that the other end has closed.
            while chunk := os.read(ours, 65536):
                received += chunk
    os.close(ours)
    return process.returncode, received.decode()


@contextmanager
def describing(memory):
    """The URL of a service that gives this reply to GetMemory, and holds no data."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"memory": memory}).encode())

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def from_the_future(**members):
    """GetMemory's reply with a strategy type that we do not know, and an override that names no type."""
    strategies = [
        {"strategyId": "graph-0123456789", "name": "graph", "type": "KNOWLEDGE_GRAPH", "status": "PAUSED"},
        {"strategyId": "brief-0123456789", "name": "brief", "type": "CUSTOM", "configuration": {}},
    ]
    return {
        "id": "future-0123456789",
        "arn": "arn:aws:bedrock-agentcore:us-east-1:123456789012:memory/future-0123456789",
        "name": "future",
        "status": "ACTIVE",
        "eventExpiryDuration": 30,
        "createdAt": 1_790_000_000,
        "strategies": [s | {"namespaceTemplates": [f"/{s['name']}/{{actorId}}/"]} for s in strategies],
        **members,
    }
