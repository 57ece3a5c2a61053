"""The `report` stage: one HTML file that opens offline."""

from setfr_stages.report.page import run

__all__ = ["run"]
