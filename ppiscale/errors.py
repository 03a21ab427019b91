"""The one error that users can cure themselves."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad input or settings. The message names the file, line and cure; the command line exits with 2."""


class LoneError(InputError):
    """Met by one worker alone, as a damaged shard is, while the others wait for it."""


def some(names: Iterable[object], most: int = 5) -> str:
    """The first few names, quoted for a message: `'A', 'B' and 3 more`."""
    quoted = [repr(str(name)) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if len(quoted) > most else "")
