"""The results of a run with its hardware and versions, and the files that keep them."""

import json
from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime

from options import Options
from report.chart import chart
from report.machine import hardware, versions
from results import BenchmarkError, Row


class Run:
    def __init__(self, options: Options) -> None:
        self.rows: list[Row] = []
        self.failures: dict[str, str] = {}
        self._options = options
        self._started = datetime.now(UTC)
        self._hardware = hardware()
        self._versions = versions(options)

    def attempt(self, name: str, workload: Callable[[], list[Row]]) -> None:
        """Runs a workload. If it fails, its reason is kept in place of its figures, and the run goes on."""
        try:
            self.rows += workload()
        except (BenchmarkError, OSError) as error:
            self.failures[name] = str(error)

    def save(self) -> None:
        folder = self._options.output
        (folder / "results.json").write_text(json.dumps(self._document(), indent=2) + "\n")
        (folder / "chart.svg").write_text(chart(self.rows, self._caption()), encoding="utf-8")

    def _document(self) -> dict[str, object]:
        return {
            "started": self._started.isoformat(timespec="seconds"),
            "rounds": self._options.rounds,
            "seconds": self._options.seconds,
            "hardware": self._hardware,
            "versions": self._versions,
            "rows": [
                asdict(row) | {"medians": row.medians, "reference": row.reference, "ratio": row.ratio, "met": row.met}
                for row in self.rows
            ],
            "failures": self.failures,
        }

    def _caption(self) -> str:
        caption = f"{self._hardware['cpu']}, {self._hardware['cores']} cores. Medians of {self._options.rounds}."
        if not self._options.deployment:
            caption += " Shorter is better, and a dashed line marks the target."
        if self.failures:
            caption += f" Failed: {', '.join(self.failures)}."
        return caption
