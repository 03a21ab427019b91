"""A virtual environment that has only what a requirements file asks for, linked from this one and not installed."""

import sys
import venv
from importlib import metadata

from packaging.requirements import Requirement


def clean_environment(folder, requirements):
    """Returns its `bin`."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    for installed in _closure(map(Requirement, requirements.read_text().splitlines())):
        for name in {line.split(",")[0].split("/")[0] for line in installed.read_text("RECORD").splitlines()}:
            if name not in ("..", "__pycache__") and not (packages / name).exists():
                (packages / name).symlink_to(installed.locate_file(name))
    for program in ("mlflow", "uvicorn"):
        (script := folder / "bin" / program).write_text(f'#!/bin/sh\nexec "{folder}/bin/python" -P -m {program} "$@"\n')
        script.chmod(0o755)
    return folder / "bin"


def _closure(wanted):
    found, waiting, seen = {}, [(each, "") for each in wanted], set()
    while waiting:
        each, extra = waiting.pop()
        if str(each) in seen or (each.marker and not each.marker.evaluate({"extra": extra})):
            continue
        seen.add(str(each))
        found[each.name] = installed = metadata.distribution(each.name)
        assert each.specifier.contains(installed.version, prereleases=True), f"{sys.prefix} lacks {each}"
        waiting += [(Requirement(text), extra) for text in installed.requires or () for extra in ("", *each.extras)]
    return found.values()
