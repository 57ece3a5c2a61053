"""What `report` stores: the page, and its counts of faces for the terminal. Imports nothing heavy."""

from dataclasses import asdict, dataclass
from pathlib import Path

from setfr_stages.storage.files import read_json, write_json, write_text
from setfr_stages.storage.places import REPORT

_TALLIES = "faces.json"


@dataclass(frozen=True)
class Tally:
    """The distinct faces of the test people, or of others, by outcome."""

    people: str
    outcomes: dict[str, int]

    @property
    def faces(self) -> int:
        return sum(self.outcomes.values())


@dataclass(frozen=True)
class ReportFolder:
    path: Path

    def write(self, page: str, tallies: list[Tally]) -> None:
        write_json({"tallies": list(map(asdict, tallies))}, self.path / _TALLIES)
        write_text(page, self.path / REPORT)

    def tallies(self) -> list[Tally]:
        """A report from before there were any has none."""
        file = self.path / _TALLIES
        return [Tally(**one) for one in read_json(file)["tallies"]] if file.exists() else []
