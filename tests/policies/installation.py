"""The template as CloudFormation would deploy it: through SAM's translator, with its intrinsic functions evaluated."""

import functools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import boto3
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse

Json = dict[str, Any]

INFRA = Path(__file__).parents[2] / "infra"
ACCOUNT, REGION, STACK = "123456789012", "us-east-1", "settle"
OTHER_HOME = "111111111111"
IAM = f"arn:aws:iam::{ACCOUNT}"
PATH = f"/settle/{STACK}/{REGION}/"
# The one policy of AWS's that SAM attaches. It only lets a function write logs.
WRITE_LOGS = "arn:aws:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole"
NO_VALUE = object()


def arn(service: str, resource: str) -> str:
    return f"arn:aws:{service}:{REGION}:{ACCOUNT}:{resource}"


def members(comma_delimited: str) -> list[str]:
    return [member.strip() for member in comma_delimited.split(",")]


class Installation:
    """A stack with the given parameters. A generated name is the stack's name and the logical id."""

    account = ACCOUNT

    def __init__(self, parameters: Mapping[str, str], stack: str = STACK, region: str = REGION) -> None:
        self.stack, self.region, self.template = stack, region, self.load()
        self.values: Json = {
            "AWS::AccountId": self.account,
            "AWS::NoValue": NO_VALUE,
            "AWS::Partition": "aws",
            "AWS::Region": region,
            "AWS::StackId": f"arn:aws:cloudformation:{region}:{self.account}:stack/{stack}/{'0' * 36}",
            "AWS::StackName": stack,
            "AWS::URLSuffix": "amazonaws.com",
        }
        for name, declared in self.template["Parameters"].items():
            value = parameters[name] if name in parameters else str(declared["Default"])
            self.values[name] = members(value) if declared["Type"] == "CommaDelimitedList" else value

    def load(self) -> Json:
        return translated()

    def refusals(self) -> list[str]:
        """What CloudFormation says against the parameters, before it changes anything."""
        found = []
        for name, declared in self.template["Parameters"].items():
            values = self.values[name] if isinstance(self.values[name], list) else [self.values[name]]
            if not all(re.fullmatch(declared.get("AllowedPattern", ".*"), value) for value in values):
                found.append(f"{name} {declared['ConstraintDescription']}")
        for rule in self.template.get("Rules", {}).values():
            found += [each["AssertDescription"] for each in rule["Assertions"] if not self.evaluate(each["Assert"])]
        return found

    def of_type(self, kind: str) -> list[str]:
        return [name for name, resource in self.template["Resources"].items() if resource["Type"] == kind]

    def property(self, resource: str, name: str, default: Any = None) -> Any:
        return self.evaluate(self.template["Resources"][resource]["Properties"].get(name, default))

    def roles(self) -> dict[str, str]:
        """Each role's logical id, by who holds it: `create-role`, `http`, ..., and `state-machine`."""
        holders = {"state-machine": self.property("StateMachine", "RoleArn")}
        for function in self.of_type("AWS::Lambda::Function"):
            holders[self.name(function).removeprefix(f"{self.stack}-fn-")] = self.property(function, "Role")
        by_arn = {self.arn(role): role for role in self.of_type("AWS::IAM::Role")}
        return {holder: by_arn[role] for holder, role in holders.items()}

    def policies(self, role: str) -> dict[str, Json]:
        """A role's documents: the shared ones by logical id, and its own by name."""
        shared = {self.arn(policy): policy for policy in self.of_type("AWS::IAM::ManagedPolicy")}
        attached = [shared[policy] for policy in self.property(role, "ManagedPolicyArns", []) if policy != WRITE_LOGS]
        inline = {policy["PolicyName"]: policy["PolicyDocument"] for policy in self.property(role, "Policies", [])}
        return {policy: self.property(policy, "PolicyDocument") for policy in attached} | inline

    def tags(self, role: str) -> dict[str, str]:
        return {tag["Key"]: tag["Value"] for tag in self.property(role, "Tags", [])}

    def name(self, resource: str) -> str:
        given = (
            self.property(resource, key)
            for key in ("FunctionName", "StateMachineName", "LogGroupName", "RoleName", "Name")
        )
        generated = "a1b2c3d4e5" if resource == "Api" else ""
        return generated or next(filter(None, given), f"{self.stack}-{resource}-GENERATED123")

    def arn(self, resource: str) -> str:
        pattern = {
            "AWS::DynamoDB::Table": "dynamodb:{home}:table/{name}",
            "AWS::Events::EventBus": "events:{home}:event-bus/{name}",
            "AWS::IAM::ManagedPolicy": "iam::{account}:policy{path}{name}",
            "AWS::IAM::Role": "iam::{account}:role{path}{name}",
            "AWS::Lambda::Function": "lambda:{home}:function:{name}",
            "AWS::Logs::LogGroup": "logs:{home}:log-group:{name}:*",
            "AWS::SQS::Queue": "sqs:{home}:{name}",
            "AWS::StepFunctions::StateMachine": "states:{home}:stateMachine:{name}",
        }[self.template["Resources"][resource]["Type"]]
        home, path = f"{self.region}:{self.account}", self.property(resource, "Path", "/")
        return "arn:aws:" + pattern.format(home=home, account=self.account, path=path, name=self.name(resource))

    def reference(self, name: str) -> Any:
        if name in self.values:
            return self.values[name]
        if name.endswith(".Arn") or name in self.of_type("AWS::IAM::ManagedPolicy"):
            return self.arn(name.removesuffix(".Arn"))
        return self.name(name)

    def substitute(self, name: str, own: Json) -> Any:
        if name.startswith("!"):
            return f"${{{name[1:]}}}"
        return own[name] if name in own else self.reference(name)

    def evaluate(self, node: Any) -> Any:
        match node:
            case list():
                return [value for value in map(self.evaluate, node) if value is not NO_VALUE]
            case {"Ref": str(name)}:
                return self.reference(name)
            case {"Fn::GetAtt": [resource, attribute]}:
                return self.reference(f"{resource}.{attribute}")
            case {"Fn::If": [condition, then, otherwise]}:
                return self.evaluate(then if self.evaluate({"Condition": condition}) else otherwise)
            case {"Condition": str(condition)}:
                return self.evaluate(self.template["Conditions"][condition])
            case dict() if len(node) == 1 and next(iter(node)).startswith("Fn::"):
                [(function, arguments)] = node.items()
                return self.call(function, self.evaluate(arguments))
            case dict():
                return {key: self.evaluate(value) for key, value in node.items()}
        return node

    def call(self, function: str, arguments: Any) -> Any:
        match function, arguments:
            case "Fn::Sub", str(text):
                return self.call(function, [text, {}])
            case "Fn::Sub", [text, own]:
                return re.sub(r"\$\{(.+?)}", lambda it: self.substitute(it[1], own), text)
            case "Fn::Join", [separator, parts]:
                return separator.join(parts)
            case "Fn::Split", [separator, text]:
                return text.split(separator)
            case "Fn::Select", [index, values]:
                return values[index]
            case "Fn::Equals", [left, right]:
                return left == right
            case "Fn::Not", [condition]:
                return not condition
            case "Fn::And", conditions:
                return all(conditions)
            case "Fn::Or", conditions:
                return any(conditions)
            case "Fn::Contains", [values, wanted]:
                return wanted in values
            case "Fn::EachMemberEquals", [values, wanted]:
                return all(value == wanted for value in values)
        raise NotImplementedError(f"{function} of {arguments}")


class Member(Installation):
    """The member stack. By default it is in ACCOUNT, so that the installation's cases fit it, and trusts OTHER_HOME."""

    def __init__(self, parameters: Mapping[str, str], account: str = ACCOUNT) -> None:
        self.account = account
        installation = {"InstallationAccount": OTHER_HOME, "InstallationRegion": REGION}
        # A StackSet chooses its stacks' names, and may put them in any region.
        super().__init__(installation | dict(parameters), "StackSet-members", "eu-north-1")

    def load(self) -> Json:
        return member_template()

    def roles(self) -> dict[str, str]:
        prefix = f"{self.values['Installation']}-in-"
        return {self.name(role).removeprefix(prefix): role for role in self.of_type("AWS::IAM::Role")}


@functools.cache
def member_template() -> Json:
    template: Json = yaml_parse((INFRA / "member.yaml").read_text())
    return template


@functools.cache
def translated() -> Json:
    template = yaml_parse((INFRA / "template.yaml").read_text())
    template["Globals"]["Function"]["CodeUri"] = "s3://artifacts/function.zip"
    template["Resources"]["StateMachine"]["Properties"]["DefinitionUri"] = "s3://artifacts/definition.json"
    translator = Translator({}, Parser(), boto_session=boto3.Session(region_name=REGION))
    result: Json = translator.translate(template, {})
    return result
