"""The errors that a user can fix, and helpers for writing their messages."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec


class AuditError(Exception):
    """The base class of this package's errors, which keeps traffic out of their messages.

    Parameters
    ----------
    message
        The cause and the remedy. It may reach alerts, logs and the store, so it must quote nothing
        from the traffic.
    detail
        Anything that may be sensitive: cells, ids, a log's column names and other libraries'
        messages. It is part of `str(error)`, but reaches only the local terminal and evidence that
        can be erased.
    """

    def __init__(self, message: str, *, detail: str = "") -> None:
        super().__init__(message)
        self.message, self.detail = message, detail

    def __str__(self) -> str:
        return f"{self.message} {self.detail}" if self.detail else self.message


class InputError(AuditError):
    """Raised when a setting, a model or a log cannot be used.

    Parameters
    ----------
    message
        The cause and the remedy. It may reach alerts, logs and the store, so it must quote nothing
        from the traffic.
    detail
        Anything that may be sensitive, such as a cell. It reaches only the local terminal and
        evidence that can be erased.

    Examples
    --------
    >>> error = InputError("The column age must hold numbers.", detail="Row 7 has 'old'.")
    >>> error.message
    'The column age must hold numbers.'
    >>> str(error)
    "The column age must hold numbers. Row 7 has 'old'."
    """

    def prefixed(self, prefix: str) -> "InputError":
        """Return a plain `InputError`, never a subclass, with `prefix` before the message."""
        return InputError(prefix + self.message, detail=self.detail)


class EmptyWindowError(InputError):
    """Raised when a log has no matching row in the window."""


class UnreachableError(InputError):
    """Raised when a server is down or refuses us. It may recover, or the settings may be wrong."""


class DeliveryError(AuditError):
    """Raised when a report, snapshot or alert cannot be delivered. It stays queued for a retry."""


def install_hint(extra: str) -> str:
    """Return the sentence that says how to install one of this package's extras."""
    return f'In a checkout of xdl-monitor, run: pip install ".[{extra}]"'


@contextmanager
def needs_extra(extra: str, user: str) -> Iterator[None]:
    """Turn a missing import into an `InputError` that says what needs it and how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or extra).partition(".")[0]
        raise _not_installed(extra, package, user) from None


def require_extra(extra: str, package: str, user: str) -> None:
    """Refuse at once if a package that will be imported later is not installed."""
    if find_spec(package) is None:
        raise _not_installed(extra, package, user)


def _not_installed(extra: str, package: str, user: str) -> InputError:
    return InputError(f"{user} needs {package}. {install_hint(extra)}")


def nearest(name: str, known: Iterable[str], likeness: float = 0.7) -> str | None:
    """Return the known name that `name` is probably a misspelling of, if any."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(name.casefold(), by_folded, cutoff=likeness)
    # Swapping two letters is the commonest slip: "lable" is "label", and not "table".
    matches.sort(key=lambda match: sorted(match) != sorted(name.casefold()))
    return by_folded[matches[0]] if matches else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the nearest known name, or else lists them all."""
    known = list(known)
    match = nearest(name, known)
    return f"Did you mean {match!r}?" if match else f"There is {listing(known) or 'none'}."


def expand_id(start: str, known: Iterable[str], noun: str, command: str) -> str:
    """Expand an abbreviated id to the one known id that begins with `start`.

    If there is not exactly one, the error names the `noun` and the `command` that lists the ids.
    """
    matches = [full_id for full_id in known if start and full_id.startswith(start)]
    if not matches:
        raise InputError(f"There is no {noun} {start!r}. `{command}` lists their ids.")
    if len(matches) > 1:
        raise InputError(f"{start!r} could be {listing(matches)}. Give more of the id.")
    return matches[0]


def listing(names: Iterable[object], most: int = 12) -> str:
    """Join quoted names with commas, and only count those beyond the first `most`."""
    shown = (str(name)[:60] for name in names)
    # A word of a pair comes in quotes of its own.
    quoted = [repr(name)[1:-1] if name.startswith("“") else repr(name) for name in shown]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def first_line(error: BaseException) -> str:
    """Return the first line of a library's error, shortened and without passwords."""
    lines = str(error).strip().splitlines()
    return without_passwords(lines[0])[:300] if lines else type(error).__name__


def describe_error(error: BaseException) -> str:
    """Describe an error in full, for the local terminal. Other libraries' errors get their type."""
    if isinstance(error, AuditError):
        return str(error)
    return f"{type(error).__name__}: {first_line(error)}"


def public_text(error: BaseException) -> str:
    """Describe an error without quoting any cell, for alerts, logs and the stored record."""
    if isinstance(error, AuditError):
        return error.message
    if isinstance(error, OSError) and error.errno:
        return f"{type(error).__name__}: {os.strerror(error.errno)}."
    return f"An unexpected {type(error).__name__} was raised."


def without_passwords(text: str) -> str:
    """Mask the password of each URL in a text."""
    return re.sub(r"(://[^\s:/@]*:)[^\s/]+@", r"\1***@", text)
