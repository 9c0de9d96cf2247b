"""Reading a template: its parameters, its conditions, its intrinsic functions and its order."""

import json
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any, Protocol
from urllib.parse import unquote, urlsplit

import yaml
from botocore.exceptions import ClientError

from agentcore_memory_local.deploy.account_region import AccountRegion
from agentcore_memory_local.deploy.resources.base import Refused, Resource

_VARIABLE = re.compile(r"\$\{([^}]*)\}")
_DYNAMIC_REFERENCE = re.compile(r"\{\{resolve:(ssm|ssm-secure|secretsmanager):(.+?)\}\}")
_SECRET = re.compile(r"(?P<id>arn:(?:[^:]*:){5}[^:]*|[^:]*)(?::[^:]*)?(?::(?P<key>[^:]*))?")


class _YamlLoader(yaml.SafeLoader):
    """CloudFormation's YAML: `!Ref` and its kin, and dates left as text."""


def _short_form(loader: Any, tag: str, node: yaml.Node) -> dict[str, Any]:
    kind = type(node).__name__.removesuffix("Node").lower()
    value = getattr(loader, f"construct_{kind}")(node)
    return {tag if tag in ("Ref", "Condition") else f"Fn::{tag}": value}


_YamlLoader.add_multi_constructor("!", _short_form)
_YamlLoader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


class Template:
    def __init__(self, body: str) -> None:
        try:
            data = json.loads(body) if body.lstrip().startswith("{") else yaml.load(body, _YamlLoader)
        except (ValueError, yaml.YAMLError) as error:
            raise Refused(f"Template format error: {error}") from error
        if not isinstance(data, dict) or not data.get("Resources"):
            raise Refused("Template format error: At least one Resources member must be defined.")
        if data.get("Transform") not in (None, "AWS::LanguageExtensions", ["AWS::LanguageExtensions"]):
            raise Refused(f"The local service cannot run the transform {data['Transform']}.")
        self.body = body
        self.description: str | None = data.get("Description")
        self.resources: dict[str, Any] = data["Resources"]
        self.parameters: dict[str, Any] = data.get("Parameters", {})
        self.conditions: dict[str, Any] = data.get("Conditions", {})
        self.mappings: dict[str, Any] = data.get("Mappings", {})
        self.outputs: dict[str, Any] = data.get("Outputs", {})
        self.order = self._ordered()

    @classmethod
    def at(cls, url: str, env: AccountRegion) -> "Template":
        """The template at an S3 address, read from the local S3 whatever host the address names."""
        address = urlsplit(url)
        host_bucket, virtual, _ = address.netloc.partition(".s3")
        bucket, _, key = unquote(f"{host_bucket}{address.path}" if virtual else address.path[1:]).partition(
            "/"
        )
        return cls(env.call("s3", "GetObject", Bucket=bucket, Key=key)["Body"].read().decode())

    def _ordered(self) -> list[str]:
        graph = {}
        for logical_id, definition in self.resources.items():
            waits_for = definition.get("DependsOn", [])
            names = [*_names_in(definition), *([waits_for] if isinstance(waits_for, str) else waits_for)]
            graph[logical_id] = [name for name in names if name in self.resources]
        try:
            return list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            raise Refused(f"Circular dependency between resources: {error.args[1]}") from error

    def with_defaults(self, given: Mapping[str, Any]) -> dict[str, str]:
        if unknown := sorted(given.keys() - self.parameters.keys()):
            raise Refused(f"Parameters: {unknown} do not exist in the template")
        values = {name: given.get(name, p.get("Default")) for name, p in self.parameters.items()}
        if missing := [name for name, value in values.items() if value is None]:
            raise Refused(f"Parameters: {missing} must have values")
        return {name: _text(value) for name, value in values.items()}

    def parameter_value(self, name: str, given: str, env: AccountRegion) -> str | list[str]:
        kind = self.parameters[name]["Type"]
        value = _ssm_value(env, given) if kind.startswith("AWS::SSM::Parameter::Value") else given
        return value.split(",") if "List" in kind else value


def _names_in(node: Any) -> Iterator[str]:
    """Whatever `node` refers to."""
    match node:
        case {"Ref": str(name)} | {"Fn::GetAtt": str(name) | [str(name), *_]}:
            yield name.partition(".")[0]
        case {"Fn::Sub": str(text)}:
            yield from (name.partition(".")[0] for name in _VARIABLE.findall(text))
        case {"Fn::Sub": [text, variables]}:
            yield from (name for name in _names_in({"Fn::Sub": text}) if name not in variables)
            yield from _names_in(variables)
        case dict() | list():
            for child in node.values() if isinstance(node, dict) else node:
                yield from _names_in(child)


class OtherStacks(Protocol):
    def imported(self, export_name: str) -> str: ...

    def output(self, env: AccountRegion, stack_name: str, output_name: str) -> str: ...


class Resolver:
    """Evaluates parts of a template against the resources that exist so far."""

    def __init__(
        self,
        template: Template,
        env: AccountRegion,
        values: Mapping[str, Any],
        resources: Mapping[str, Resource],
        others: OtherStacks,
    ) -> None:
        self._template = template
        self._env = env
        self._resources = resources
        self._others = others
        self._values = {
            "AWS::AccountId": env.account,
            "AWS::Region": env.region,
            "AWS::Partition": "aws",
            "AWS::URLSuffix": "amazonaws.com",
            "AWS::NotificationARNs": [],
            "AWS::NoValue": None,
            **values,
        }

    def applies(self, definition: Mapping[str, Any]) -> bool:
        """Whether a resource or an output exists, given its condition."""
        return "Condition" not in definition or self._holds({"Condition": definition["Condition"]})

    def resolve(self, node: Any) -> Any:
        match node:
            case dict() if len(node) == 1 and (name := next(iter(node))).startswith("Fn::"):
                return self._dynamic(self._function(name, node[name]))
            case {"Ref": str(name)} if len(node) == 1:
                return self._values[name] if name in self._values else self._resource(name).ref
            case dict():
                return {key: value for key in node if (value := self.resolve(node[key])) is not None}
            case list():
                return [value for item in node if (value := self.resolve(item)) is not None]
        return self._dynamic(node)

    def _function(self, name: str, argument: Any) -> Any:
        match name, argument:  # These must not evaluate all of their argument.
            case "Fn::If", [condition, if_true, if_false]:
                return self.resolve(if_true if self._holds({"Condition": condition}) else if_false)
            case "Fn::Sub", str(text):
                return self._substitute(text, {})
            case "Fn::Sub", [str(text), dict(variables)]:
                return self._substitute(text, {key: self.resolve(value) for key, value in variables.items()})

        match name, self.resolve(argument):
            case "Fn::GetAtt", str(path):
                return self._attribute(*path.split(".", 1))
            case "Fn::GetAtt", [logical_id, attribute]:
                return self._attribute(logical_id, attribute)
            case "Fn::Join", [str(separator), list(parts)]:
                return separator.join(map(_text, parts))
            case "Fn::Split", [str(separator), str(text)]:
                return text.split(separator)
            case "Fn::Select", [index, list(items)] if int(index) < len(items):
                return items[int(index)]
            case "Fn::FindInMap", [mapping, first, second, *options]:
                default = options[0]["DefaultValue"] if options else None
                if (found := self._template.mappings[mapping].get(first, {}).get(second, default)) is None:
                    raise Refused(f"Template error: Unable to get mapping for {mapping}::{first}::{second}")
                return found
            case "Fn::ImportValue", str(export_name):
                return self._others.imported(export_name)
            case "Fn::GetStackOutput", {"StackName": stack_name, "OutputName": output_name} as source:
                account = (
                    AccountRegion.of(source["RoleArn"]).account if "RoleArn" in source else self._env.account
                )
                env = AccountRegion(account, source.get("Region", self._env.region))
                return self._others.output(env, stack_name, output_name)
            case "Fn::GetAZs", str(region):
                return [f"{region or self._env.region}{zone}" for zone in "abc"]
            case "Fn::Base64", str(text):
                return b64encode(text.encode()).decode()
            case "Fn::ToJsonString", value:
                return json.dumps(value, separators=(",", ":"))
            case "Fn::Length", list(items):
                return len(items)
        raise Refused(f"The local service cannot evaluate {json.dumps({name: argument})[:200]}.")

    def _holds(self, condition: Any) -> bool:
        match condition:
            case bool():
                return condition
            case {"Condition": name} if name in self._template.conditions:
                return self._holds(self._template.conditions[name])
            case {"Fn::Equals": [left, right]}:
                return _text(self.resolve(left)) == _text(self.resolve(right))
            case {"Fn::Not": [inner]}:
                return not self._holds(inner)
            case {"Fn::And": list(parts)}:
                return all(map(self._holds, parts))
            case {"Fn::Or": list(parts)}:
                return any(map(self._holds, parts))
        raise Refused(f"Template error: cannot evaluate the condition {json.dumps(condition)[:200]}.")

    def _substitute(self, text: str, variables: Mapping[str, Any]) -> str:
        def value_of(found: re.Match[str]) -> str:
            name = found[1]
            if name.startswith("!"):
                return "${" + name[1:] + "}"
            if name in variables:
                return _text(variables[name])
            return _text(self.resolve({"Fn::GetAtt" if "." in name else "Ref": name}))

        return _VARIABLE.sub(value_of, text)

    def _resource(self, logical_id: str) -> Resource:
        if logical_id not in self._resources:
            raise Refused(f"Template format error: Unresolved resource dependencies [{logical_id}]")
        return self._resources[logical_id]

    def _attribute(self, logical_id: str, name: str) -> Any:
        resource = self._resource(logical_id)
        try:
            return resource.attributes[name]
        except KeyError:
            raise Refused(f"The local {resource.type} has no attribute {name} (of {logical_id}).") from None

    def _dynamic(self, value: Any) -> Any:
        return _DYNAMIC_REFERENCE.sub(self._stored_value, value) if isinstance(value, str) else value

    def _stored_value(self, reference: re.Match[str]) -> str:
        service, name = reference.groups()
        if service != "secretsmanager":
            return _ssm_value(self._env, name)
        secret = _SECRET.match(name)
        assert secret, "every part of the pattern may be empty"
        text: str = self._env.call("secretsmanager", "GetSecretValue", SecretId=secret["id"])["SecretString"]
        return _text(json.loads(text)[secret["key"]]) if secret["key"] else text


def _ssm_value(env: AccountRegion, name: str) -> str:
    try:
        return str(env.call("ssm", "GetParameter", Name=name, WithDecryption=True)["Parameter"]["Value"])
    except ClientError as error:
        raise Refused(f"The SSM parameter {name} does not exist in the local service.") from error


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
