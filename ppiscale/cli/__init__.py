"""Argument parsing and printing: one module per command, each a thin call of the Python function of its name."""

import atexit
import gc
import logging
from importlib import import_module
from typing import Any

import click

import ppiscale


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*ppiscale.COMMANDS, "settings"]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"ppiscale.cli.{cmd_name}").command if cmd_name in self.list_commands(ctx) else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ppiscale.InputError as error:
            raise _BadInput(str(error)) from None


@click.group(cls=_Commands, help=ppiscale.__doc__, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(ppiscale.__version__)
def main() -> None:
    atexit.register(gc.freeze)  # or Python searches all of torch for cycles before it exits
    gc.set_threshold(700, 10, 100)  # and again and again while libraries are imported; young cycles go as usual
    log = logging.getLogger("ppiscale")
    log.setLevel(logging.INFO)
    log.handlers, log.propagate = [logging.StreamHandler()], False
