"""`ppiscale run`"""

from importlib import import_module
from typing import Any

import click

from ppiscale.cli.options import set_option


def command_of(name: str) -> Any:
    first, _, action = name.partition(" ")
    found = import_module(f"ppiscale.cli.{first}").command
    return found.commands[action] if action else found


@click.command("run")
@click.argument("job", metavar="JOB.yaml")
@set_option
@click.pass_context
def command(context: click.Context, job: str, set: dict[str, str]) -> None:
    """Run any other command from a file, as `ray job submit` does.

    The file has a line such as `command: train`, and that command's arguments and options by name. --set overrides
    its options and settings.
    """
    from ppiscale.workflows.options import check_keys
    from ppiscale.workflows.run import read_job

    name, options = read_job(job, set)
    # Through the command and not its function, so that the same is printed.
    target = command_of(name)
    required = [each.name for each in target.params if each.required]
    check_keys(options, [each.name for each in target.params], required, f"{job}: {name}")
    context.invoke(target, **options)
