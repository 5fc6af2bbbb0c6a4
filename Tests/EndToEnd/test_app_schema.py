"""The schema of an app's settings, in a gateway that runs. Tests/Configuration has the keywords."""

import json

from harness.commands import command
from harness.configuration import change_configuration
from harness.devices import registry_gateway


def write_schema(file, most_days):
    file.write_text(json.dumps({"properties": {"days": {"type": "integer", "maximum": most_days}}}, indent="\t"))


def mail(schema, days):
    return [{"id": "mail", "allow": "everyone", "schema": str(schema), "config": {"days": days}}]


def test_check_reload_and_serve_refuse_settings_that_do_not_fit(lab):
    schema = lab.folder / "mail.json"
    write_schema(schema, 30)
    gateway = registry_gateway(lab, apps=mail(schema, 30))

    change_configuration(gateway.file, apps=mail(schema, 31))

    for name in "check", "reload", "serve":
        result = command(gateway.file, name)
        assert (result.returncode != 0, "apps.config.days: 31 is out of range" in result.stderr) == (True, True), name


def test_a_changed_file_is_taken_only_if_the_settings_in_force_fit_it(lab):
    schema = lab.folder / "mail.json"
    write_schema(schema, 30)
    gateway = registry_gateway(lab, apps=mail(schema, 30))

    write_schema(schema, 7)
    gateway.process.wait_for_output("apps.config.days: 30 is out of range")
    assert gateway.admin.metric("sallyport_changed_files_unused", files="app_schemas") == 1

    write_schema(schema, 365)
    gateway.process.wait_for_output("the app schemas have changed on disk, and the new ones are in force")
    assert gateway.admin.metric("sallyport_changed_files_unused", files="app_schemas") == 0
