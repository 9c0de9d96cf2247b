"""Three customers tell a support agent different things. Later, each is reminded of only their own.

`make demo` runs this against the local service. For AWS, deploy app.py and copy the stack's
AGENTCORE_MEMORY_* outputs into the environment. Extraction takes a minute or two there.
"""

from agentcore_memory import Memory, RecordCreated

STATEMENTS = {
    ("acme", "ana"): "I live in Lisbon. I prefer to be contacted by email.",
    ("acme", "ben"): "I live in Oslo. I prefer to be contacted by phone.",
    ("globex", "ana"): "I live in Toronto. I prefer to be contacted by text message.",
}

memory = Memory.from_env()

print("\n1. Each customer says something. The two Anas belong to different tenants.")
turns = {}
for (tenant, user), statement in STATEMENTS.items():
    chat = memory.actor(user, tenant=tenant).session("first-visit")
    turns[tenant, user] = chat.add_turn(user=statement, assistant="Noted, thank you.")
    print(f"   {user} of {tenant}: {statement}")

print("\n2. In new conversations, the agent recalls what each one said, and nothing of the others.")
for (tenant, user), turn in turns.items():
    customer = memory.actor(user, tenant=tenant)
    customer.wait_for_records(turn, strategy="facts")
    context = customer.session("second-visit").context("Where does the user live, and how to be contacted?")
    print(f"   {user} of {tenant}:")
    for record in context.records:
        if record.strategy == "facts":
            print(f"     - {record.text}")

print("\n3. The change feed shows the records behind those answers.")
for change in memory.changes(from_start=True, follow=False):
    if isinstance(change, RecordCreated) and change.strategy == "facts":
        print(f"   {change.type} in {change.namespace}: {change.text}")
