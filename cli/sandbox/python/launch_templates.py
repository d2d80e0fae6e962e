"""The parts of EC2's launch templates that MiniStack lacks."""

from xml.sax.saxutils import escape

from gaps import Handler, Params, Record, Reply, value, wrap
from ministack.services import ec2

NO_VERSION = "The launch template version does not exist."


def fill() -> None:
    """Patches MiniStack in place. Call it before the emulator starts."""
    handlers = ec2._ACTION_MAP
    wrap(handlers, "CreateLaunchTemplateVersion", create_version)
    wrap(handlers, "DescribeLaunchTemplateVersions", describe_versions)
    wrap(handlers, "RunInstances", run_instances)
    handlers["DeleteLaunchTemplateVersions"] = delete_versions


def find(id_or_name: str) -> Record | None:
    templates = ec2._launch_templates.values()
    return next((it for it in templates if id_or_name in (it["LaunchTemplateId"], it["LaunchTemplateName"])), None)


def named_in(params: Params, prefix: str = "") -> Record | None:
    return find(value(params, f"{prefix}LaunchTemplateId") or value(params, f"{prefix}LaunchTemplateName"))


def version_of(template: Record | None, choice: str) -> Record | None:
    """`choice` is a number, `$Latest`, `$Default`, or empty for the default."""
    if not template:
        return None
    aliases = {"$Latest": template["LatestVersionNumber"], "$Default": template["DefaultVersionNumber"]}
    number = str(aliases.get(choice or "$Default", choice))
    return next((version for version in template["Versions"] if str(version["VersionNumber"]) == number), None)


def create_version(original: Handler, params: Params) -> Reply:
    """A client token makes one version, an alias may be the source, and a deleted version's number stays taken."""
    template = named_in(params)
    if not template:
        return original(params)
    replies: dict[str, Reply] = template.setdefault("RepliesByToken", {})
    token = value(params, "ClientToken")
    if token and token in replies:
        return replies[token]
    if choice := value(params, "SourceVersion"):
        source = version_of(template, choice)
        if not source:
            return error("InvalidLaunchTemplateId.VersionNotFound", NO_VERSION)
        params["SourceVersion"] = [str(source["VersionNumber"])]
    template["LatestVersionNumber"] = template.get("HighestVersionNumber", 1)
    replies[token] = original(params)
    template["HighestVersionNumber"] = template["LatestVersionNumber"]
    return replies[token]


def describe_versions(original: Handler, params: Params) -> Reply:
    """Without a template, `$Latest` and `$Default` stand for those of every template."""
    choices = ec2._parse_member_list(params, "LaunchTemplateVersion")
    if value(params, "LaunchTemplateId") or value(params, "LaunchTemplateName"):
        template = named_in(params)
        if template and not all(version_of(template, choice) for choice in choices):
            return error("InvalidLaunchTemplateId.VersionNotFound", NO_VERSION)
        return original(params)
    versions = (version_of(template, choice) for template in ec2._launch_templates.values() for choice in choices)
    items = "".join(ec2._lt_version_xml(version) for version in versions if version)
    return success("DescribeLaunchTemplateVersions", f"<launchTemplateVersionSet>{items}</launchTemplateVersionSet>")


def delete_versions(params: Params) -> Reply:
    template = named_in(params)
    if not template:
        return error("InvalidLaunchTemplateId.NotFound", "The specified launch template does not exist.")
    deleted, refused = "", ""
    for number in ec2._parse_member_list(params, "LaunchTemplateVersion"):
        item = f"<launchTemplateId>{template['LaunchTemplateId']}</launchTemplateId>"
        item += f"<versionNumber>{escape(number)}</versionNumber>"
        version = version_of(template, number)
        if version and not version["DefaultVersion"]:
            template["Versions"].remove(version)
            template["LatestVersionNumber"] = template["Versions"][-1]["VersionNumber"]
            deleted += f"<item>{item}</item>"
            continue
        code = "unexpectedError" if version else "launchTemplateVersionDoesNotExist"
        message = "The default version cannot be deleted." if version else NO_VERSION
        refused += f"<item>{item}<responseError><code>{code}</code><message>{message}</message></responseError></item>"
    return success(
        "DeleteLaunchTemplateVersions",
        f"<successfullyDeletedLaunchTemplateVersionSet>{deleted}</successfullyDeletedLaunchTemplateVersionSet>"
        f"<unsuccessfullyDeletedLaunchTemplateVersionSet>{refused}</unsuccessfullyDeletedLaunchTemplateVersionSet>",
    )


def run_instances(original: Handler, params: Params) -> Reply:
    """A template gives the image, type and profile that the call leaves out. A dry run launches nothing."""
    # Like an image or a subnet, a template that does not exist is accepted.
    if template := named_in(params, "LaunchTemplate."):
        version = version_of(template, value(params, "LaunchTemplate.Version"))
        if not version:
            return error("InvalidLaunchTemplateId.VersionNotFound", NO_VERSION)
        data = version["LaunchTemplateData"]
        defaults = {name: data[name] for name in ("ImageId", "InstanceType", "KeyName") if name in data}
        if not any(name.startswith("IamInstanceProfile.") for name in params):
            defaults |= {f"IamInstanceProfile.{key}": it for key, it in data.get("IamInstanceProfile", {}).items()}
        params = {name: [it] for name, it in defaults.items()} | params
    if value(params, "DryRun") == "true":
        return error("DryRunOperation", "Request would have succeeded, but DryRun flag is set.", 412)
    return original(params)


def success(action: str, body: str) -> Reply:
    reply: Reply = ec2._xml(200, f"{action}Response", body)
    return reply


def error(code: str, message: str, status: int = 400) -> Reply:
    reply: Reply = ec2._error(code, message, status)
    return reply
