"""Any string is an id: the encoding between your ids and those that the service accepts.

Stored data depends on this encoding. It must never change.
"""

import re
from base64 import b32encode
from dataclasses import dataclass
from hashlib import sha256
from typing import Literal
from urllib.parse import unquote

from agentcore_memory.errors import InvalidInput

ACTOR_LIMIT = 255
TENANT_LIMIT = 64
TENANT_ACTOR_LIMIT = ACTOR_LIMIT - TENANT_LIMIT - 1
SESSION_LIMIT = 100
"""Branch names share it."""

TENANT_TAG = "tenant"
ACTOR_TAG = "actor"
"""The default principal tags that carry encoded ids."""

_PREFIX = "enc--"
TENANT_SHARED = _PREFIX + "_shared"
"""Stands in place of an actor in the namespace of a tenant's own records. No id encodes to it."""
LEDGER = f"/{_PREFIX}_erasures/"
"""The subtree that holds the ledger of erasures. No id encodes to its name."""

_PLAIN = re.compile(r"[a-zA-Z0-9][a-zA-Z0-9_-]*")
_RAW = re.compile(r"[a-zA-Z0-9][a-zA-Z0-9_/-]*(?::[a-zA-Z0-9_/-]+)*")
_ESCAPED = re.compile(rb"[^a-zA-Z0-9-]")


@dataclass(frozen=True)
class RawId:
    """An id exactly as the service holds it, for data that other tools wrote. Never wrap user input."""

    value: str

    def __str__(self) -> str:
        return self.value


class WireId(str):
    """The `wire_id` of a handle: text for other tools, which this client does not encode again."""

    __slots__ = ()


Id = str | RawId
IdStyle = Literal["encoded", "raw"]


def is_raw(text: str) -> bool:
    """Whether the service takes `text` as an actor id as it is."""
    return len(text) <= ACTOR_LIMIT and bool(_RAW.fullmatch(text))


def is_reserved(wire: str) -> bool:
    """Whether an id on the wire would name a folder that is no actor's."""
    return _PREFIX in wire and not {TENANT_SHARED, LEDGER.strip("/")}.isdisjoint(wire.split("/"))


def styled(value: Id, style: IdStyle | None, limit: int, what: str) -> Id:
    """An actor's or a tenant's id as a memory of this style takes it. None is a memory that does not say."""
    if not isinstance(value, str) or isinstance(value, WireId) or not value or style == "encoded":
        return value
    if style == "raw" and not is_raw(value):
        raise InvalidInput(
            f"This memory's ids are raw, and the service would refuse this {what}: it takes letters, digits "
            'and -_/: characters. With ids="encoded" (--ids encoded), any string is an id.'
        )
    if style is None and _could_be_either(value, limit):
        raise InvalidInput(
            f"This {what} could be stored as it is or encoded, and the memory does not say which. Pass "
            'ids="raw" (--ids raw) if another tool wrote it, or ids="encoded" (--ids encoded) '
            "if this kit did."
        )
    return RawId(value) if style == "raw" else value


def read_styled(wire: str, style: IdStyle | None, limit: int) -> Id:
    """The id that a memory of this style takes back as `wire`."""
    if style == "raw":
        return str(wire)
    value = decode(wire, limit)
    return (
        RawId(wire) if style is None and isinstance(value, str) and _could_be_either(value, limit) else value
    )


def _could_be_either(value: str, limit: int) -> bool:
    return is_raw(value) and encode(value, limit) != value


def encode(value: Id, limit: int, what: str = "id") -> str:
    """Plain ids pass unchanged. Others are escaped under a prefix, or hashed if that is too long."""
    if isinstance(value, RawId | WireId):
        if len(wire := str(value)) > limit or not _RAW.fullmatch(wire):
            raise InvalidInput(f"The service would refuse this raw {what}. Pass a string to have it encoded.")
        if is_reserved(wire):
            raise InvalidInput(f"This raw {what} names a folder of the kit's own. Choose another.")
        return wire
    if not isinstance(value, str) or not value:
        found = "an empty string" if value == "" else type(value).__name__
        raise InvalidInput(f"The {what} must be a non-empty string, not {found}.")
    if len(value) <= limit and _PLAIN.fullmatch(value) and not value.startswith(_PREFIX):
        return value
    data = value.encode("utf-8", "surrogatepass")
    escaped = _PREFIX + _ESCAPED.sub(lambda byte: b"_%02x" % ord(byte[0]), data[:limit]).decode()
    if len(escaped) <= limit:
        return escaped
    return f"{_PREFIX}_h{b32encode(sha256(data).digest()).decode().rstrip('=').lower()}"


def decode(wire: str, limit: int) -> Id:
    """The id that encodes to `wire`. A hashed id, or one that we would not have written, comes back raw."""
    value = wire = str(wire)
    if wire.startswith(_PREFIX):
        try:
            value = unquote(wire.removeprefix(_PREFIX).replace("_", "%"), errors="surrogatepass")
        except UnicodeDecodeError:
            return RawId(wire)
    return value if value and encode(value, limit) == wire else RawId(wire)


def encode_tenant(tenant: Id) -> str:
    """The tenant id on the wire."""
    wire = encode(tenant, ACTOR_LIMIT if isinstance(tenant, RawId | WireId) else TENANT_LIMIT, "tenant")
    if "/" in wire:
        raise InvalidInput("A raw tenant cannot hold a slash. Pass a string to have it encoded.")
    return wire


def encode_actor(actor: Id, tenant: Id | None, *, multi_tenant: bool) -> str:
    """The actor id on the wire: `<tenant>/<actor>` in a multi-tenant memory."""
    if isinstance(actor, WireId) and (tenant is None or actor.startswith(f"{encode_tenant(tenant)}/")):
        return str(actor)
    if tenant is None:
        if multi_tenant and not isinstance(actor, RawId):
            raise InvalidInput("This memory is multi-tenant: pass tenant= with the actor.")
        return encode(actor, ACTOR_LIMIT, "actor id")
    if not multi_tenant:
        raise InvalidInput("This memory has no tenants: drop tenant=, or declare multi_tenant=True.")
    limit = ACTOR_LIMIT if isinstance(actor, RawId) else TENANT_ACTOR_LIMIT
    return encode(RawId(f"{encode_tenant(tenant)}/{encode(actor, limit, 'actor id')}"), ACTOR_LIMIT)


def decode_actor(wire: str, *, multi_tenant: bool, style: IdStyle | None = "encoded") -> tuple[Id, Id | None]:
    """The actor and tenant that encode to `wire`."""
    if not multi_tenant:
        return read_styled(wire, style, ACTOR_LIMIT), None
    tenant, _, actor = wire.partition("/")
    if not actor[:1].isalnum():
        return RawId(wire), None
    return read_styled(actor, style, TENANT_ACTOR_LIMIT), read_styled(tenant, style, TENANT_LIMIT)


def tenant_in(actor_id: str) -> str | None:
    """The tenant's part of an actor's wire id, in a multi-tenant memory."""
    tenant, slash, _ = actor_id.partition("/")
    return tenant if slash else None


def ledger_namespace(
    tenant_id: str | None = None, actor_id: str | None = None, session_id: str | None = None
) -> str:
    """Where the erasure of a subject is noted. The tenant's id is readable, since IAM fences by it."""
    digests = [sha256(id.encode()).hexdigest()[:32] for id in (actor_id, session_id) if id]
    return LEDGER + "".join(f"{part}/" for part in [tenant_id, *digests] if part)


def ledger_namespaces_over(actor_id: str, session_id: str | None, *, multi_tenant: bool) -> list[str]:
    """Where the ledger would note the erasure of this session, of its actor, and of their tenant."""
    tenant_id = tenant_in(actor_id) if multi_tenant else None
    namespaces = [ledger_namespace(tenant_id, actor_id)]
    if session_id:
        namespaces.append(ledger_namespace(tenant_id, actor_id, session_id))
    if tenant_id:
        namespaces.append(ledger_namespace(tenant_id))
    return namespaces
