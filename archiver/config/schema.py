"""How a setting is declared: a dataclass field that carries its parser and its help."""

from dataclasses import dataclass, field
from typing import Any

from archiver.config.values import Parser


@dataclass(frozen=True)
class Declaration:
    default: Any  # as a user would write it
    parse: Parser
    help: str
    secret: bool  # never echoed in a message


def setting(default: Any, parse: Parser, help: str, *, secret: bool = False) -> Any:
    """A default of None means that the setting is off until it is given."""
    return field(
        default_factory=lambda: None if default is None else parse(default),
        metadata={"setting": Declaration(default, parse, help, secret)},
        repr=not secret,
    )
