"""What `verify` found."""

from dataclasses import asdict, dataclass, field
from typing import Any

MOST_NAMED = 1000  # entries in each list; the counts go on


@dataclass
class Loss:
    captures: int = 0  # whose own record is gone
    dependent_revisits: int = 0  # whose original is gone
    readable_elsewhere: int = 0  # those of the revisits that another record's payload serves

    @property
    def unreadable(self) -> int:
        """The captures whose payload cannot be had at all."""
        return self.captures + self.dependent_revisits - self.readable_elsewhere

    def add(self, other: "Loss") -> None:
        """Counts another loss in this one."""
        self.captures += other.captures
        self.dependent_revisits += other.dependent_revisits
        self.readable_elsewhere += other.readable_elsewhere

    def to_json(self) -> dict[str, int]:
        """The counts, with `unreadable`."""
        return asdict(self) | {"unreadable": self.unreadable}


@dataclass
class Damage:
    object: str
    problems: list[str]
    loss: Loss = field(default_factory=Loss)
    reindex_helps: bool = False


@dataclass
class ColdObject:
    object: str
    captures: int
    command: str | None  # the export that would restore it


@dataclass
class Verdict:
    captures: int = 0
    revisits: int = 0
    objects: int = 0  # that the catalog points at
    objects_read: int = 0
    bytes_read: int = 0
    damaged_objects: int = 0
    damage: list[Damage] = field(default_factory=list)
    loss: Loss = field(default_factory=Loss)
    missing_rows: int = 0  # records that are stored and that the catalog lacks
    # None of the rest is damage.
    cold_objects: int = 0
    cold_captures: int = 0
    cold: list[ColdObject] = field(default_factory=list)
    unresolved_revisits: int = 0  # imported without their originals
    foreign_digests: int = 0  # imported records whose digests were wrong when they came
    uncommitted_objects: int = 0
    spare_objects: int = 0  # replaced, or left by a killed rearrange
    repaired: int | None = None  # originals that no new revisit will point at

    @property
    def whole(self) -> bool:
        """Whether no damage was found."""
        return not self.damaged_objects

    def name(self, damage: Damage) -> None:
        """Counts a damaged object, and lists it unless the list is full."""
        self.damaged_objects += 1
        self.loss.add(damage.loss)
        if len(self.damage) < MOST_NAMED:
            self.damage.append(damage)

    def to_json(self) -> dict[str, Any]:
        """The fields that `verify --json` prints."""
        damage = [
            {"object": d.object, "problems": d.problems, "loss": d.loss.to_json()}
            for d in self.damage
        ]
        return {"ok": self.whole, **asdict(self), "damage": damage, "loss": self.loss.to_json()}
