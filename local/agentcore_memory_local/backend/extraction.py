"""From events to records: jobs, namespaces, metadata and consolidation, whichever extractor runs."""

import json
import re
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from agentcore_memory_local.backend import records, self_managed
from agentcore_memory_local.backend.filters import VALUE_MEMBERS
from agentcore_memory_local.errors import not_found
from agentcore_memory_local.iam import execution_role
from agentcore_memory_local.models import stand_in
from agentcore_memory_local.models.stand_in import Extracted, Extraction, Message
from agentcore_memory_local.state.faults import ANY
from agentcore_memory_local.state.jobs import Job
from agentcore_memory_local.state.memory import StoredMemory
from agentcore_memory_local.state.paging import Key, Ordered, Pager
from agentcore_memory_local.state.record_store import StoredRecord
from agentcore_memory_local.state.strategies import RecordOutput, Strategy
from agentcore_memory_local.wire import Json, only

_VARIABLE = re.compile(r"\{([^{}]*)\}")


def submit(memory: StoredMemory, event: Json, params: Json, *, stored: bool) -> None:
    """Hands new content to each active strategy. Self-managed ones see only `stored` events."""
    now = memory.engine.clock.now()
    sent = params.get("extractionConfig", {}).get("namespaceVariables", {})
    values = _valid_variables(memory, sent) | {"actorId": event["actorId"], "sessionId": event["sessionId"]}
    for strategy in memory.strategies.values():
        if strategy.active_at > now:
            continue
        if strategy.self_managed:
            if stored:
                memory.engine.extract_later(partial(self_managed.collect, memory, strategy, event))
        elif _messages(event):
            _submit_job(memory, strategy, event, values | {"memoryStrategyId": strategy.id})


def list_memory_extraction_jobs(memory: StoredMemory, params: Json) -> Json:
    def position(job: Job) -> Key:
        return job.event["eventTimestamp"], job.id

    wanted = params.get("filter", {}).items()
    jobs = [
        job for job in memory.failed_jobs.values() if wanted <= (job.owners | {"status": "FAILED"}).items()
    ]
    pager = Pager(params, "jobs", memory.arn)
    page, more = pager.take(Ordered((position(job), job) for job in jobs).after(pager.start))
    return {"jobs": [_describe(job) for job in page], **more}


def start_memory_extraction_job(memory: StoredMemory, params: Json) -> Json:
    job_id = params["extractionJob"]["jobId"]
    job = memory.failed_jobs.pop(job_id, None)
    if job is None:
        raise not_found(f"Extraction job {job_id} was not found among those that can be started.")
    memory.engine.extract_later(partial(_run, memory, job))
    return {"jobId": job_id}


def _describe(job: Job) -> Json:
    indexes = _messages(job.event) if "eventId" in job.event else {}
    messages = [{"eventId": job.event["eventId"], "messageIndex": index} for index in indexes]
    outcome = {"status": "FAILED", "failureReason": job.failure_reason}
    return {"jobID": job.id, "messages": {"messagesList": messages}, **outcome, **job.owners}


def _valid_variables(memory: StoredMemory, sent: Mapping[str, str]) -> dict[str, str]:
    rules = {entry["key"]: entry.get("validation", {}) for entry in memory.settings.get("namespaceKeys", ())}
    return {
        key: value
        for key, value in sent.items()
        if key in rules
        and value in rules[key].get("allowedValues", [value])
        and re.fullmatch(rules[key].get("regexPattern", ".*"), value)
    }


def _submit_job(memory: StoredMemory, strategy: Strategy, event: Json, values: Mapping[str, str]) -> None:
    outputs = list(strategy.outputs())
    if missing := {name for output in outputs for name in _VARIABLE.findall(output.template)} - values.keys():
        memory.engine.silent_failures.append(
            f"NamespaceResolutionFailure: strategy {strategy.id} extracted nothing, "
            f"for want of a valid value for {', '.join(sorted(missing))}."
        )
        return
    namespaces = {
        output.kind: memory.engine.spelt(_VARIABLE.sub(lambda found: values[found[1]], output.template))
        for output in outputs
    }
    memory.engine.extract_later(partial(_run, memory, Job(str(uuid.uuid4()), strategy, event, namespaces)))


def _messages(event: Json) -> dict[int, Message]:
    """The payloads that are extracted, by their index. Blobs are not."""
    messages = {}
    for index, (kind, item) in enumerate(map(only, event["payload"])):
        if kind == "conversational":
            messages[index] = Message(item["role"], item["content"]["text"])
        elif kind == "json":
            messages[index] = Message("JSON", json.dumps(item["content"], ensure_ascii=False))
    return messages


def _run(memory: StoredMemory, job: Job) -> None:
    engine, strategy = memory.engine, job.strategy
    with engine.transaction():
        if not memory.runs(strategy.id):
            return
        reason = engine.failed_jobs.draw(strategy.name, ANY)
        if not reason and not execution_role.may_invoke(memory, memory.strategies[strategy.id].model_ids):
            reason = "CUSTOM_MODEL_BEDROCK_ACCESS_DENIED"
        if reason:
            memory.failed_jobs[job.id] = replace(job, failure_reason=reason)
            return
    results = list(_extract(job, engine.extractor))
    with engine.transaction():
        if memory.runs(strategy.id):
            for output, extracted in results:
                _consolidate(memory, job, output, extracted)


def _extract(job: Job, extractor: stand_in.Extractor) -> Iterator[tuple[RecordOutput, Extracted]]:
    actor_id, session_id = job.event["actorId"], job.event["sessionId"]
    messages = tuple(_messages(job.event).values())
    for output in job.strategy.outputs():
        namespace = job.namespaces[output.kind]
        results = extractor(
            Extraction(output.kind, job.strategy.name, actor_id, session_id, namespace, messages)
        )
        yield from ((output, extracted) for extracted in stand_in.checked(results))


def _consolidate(memory: StoredMemory, job: Job, output: RecordOutput, extracted: Extracted) -> None:
    metadata = _metadata(memory, job.event, output, extracted)
    strict = [entry["key"] for entry in output.schema if _is_strict(entry)]
    strict_values = frozenset((key, metadata.get(key, {}).get("stringValue")) for key in strict)
    namespace, now = job.namespaces[output.kind], memory.engine.clock.now()

    def write(text: str, record_type: str, identity: str) -> None:
        merge_key = (job.strategy.id, namespace, strict_values, record_type, identity)
        earlier = memory.records.merging_with(merge_key)
        if earlier and (earlier.text, earlier.metadata) == (text, metadata):
            return
        if earlier:
            records.remove(memory, earlier)
        record = StoredRecord(
            text=text,
            namespace=namespace,
            timestamp=job.event["eventTimestamp"],
            created_at=now,
            updated_at=now,
            metadata=metadata,
            indexed=frozenset(memory.index),
            strategy_id=job.strategy.id,
            ttl_days=memory.strategies[job.strategy.id].ttl_days,
            type=record_type,
            merge_key=merge_key,
        )
        records.add(memory, record)

    if output.kind == "summary":
        running = memory.records.merging_with((job.strategy.id, namespace, strict_values, "BASE", ""))
        summary = stand_in.extend_summary(running.text if running else "", extracted.text)
        write(summary, "BASE", "")
        write(stand_in.full_session(summary), "FULL_SESSION", "")
    else:
        write(
            extracted.text, "REFLECTION" if output.kind == "reflection" else "BASE", extracted.text.casefold()
        )


def _is_strict(entry: Json) -> bool:
    return entry.get("extractionType") == "STRICTLY_CONSISTENT"


def _metadata(memory: StoredMemory, event: Json, output: RecordOutput, extracted: Extracted) -> Json:
    metadata = {}
    for entry in output.schema:
        key = entry["key"]
        value_type = entry.get("type") or memory.index.get(key, "STRING")
        on_event = event.get("metadata", {}).get(key, {}).get("stringValue")
        if _is_strict(entry):
            value = on_event
        else:
            value = extracted.metadata.get(key)
            if value is None:
                value = _inferred(entry, value_type, on_event, extracted.text)
        if value not in (None, ""):
            metadata[key] = {VALUE_MEMBERS[value_type]: stand_in.typed(key, value, value_type)}
    return metadata


def _inferred(entry: Json, value_type: str, on_event: str | None, text: str) -> Any:
    validation = entry.get("extractionConfig", {}).get("llmExtractionConfig", {}).get("validation")
    rules = only(validation)[1] if validation else {}
    if on_event and value_type != "NUMBER" and "allowedValues" not in rules:
        return [on_event] if value_type == "STRINGLIST" else on_event
    return stand_in.infer(on_event or text, value_type, rules)
