"""Writes the lists in the folder `released` from a checkout in which `make build` has run."""

import argparse
import contextlib
import io
import tempfile
from pathlib import Path

from compatibility.commands import list_commands
from compatibility.configuration_keys import list_configuration_keys
from compatibility.lists import FOLDER, Entry, read_list, write_list
from compatibility.metrics import list_metrics
from compatibility.record_fields import list_record_fields
from compatibility.routes import documented_routes, list_routes
from compatibility.sample_gateway import start_sample_gateway
from compatibility.swift_api import PRODUCTS, list_api
from compatibility.symbol_graph import Extractor


def list_everything(checkout: Path, scratch: Path) -> dict[str, set[Entry]]:
    build = checkout / ".build/release"
    binary = build / "sallyport"
    extractor = Extractor(build / "Modules", checkout / "Sources", scratch)
    lists = {product: list_api(extractor, product, previous_list(product)) for product in PRODUCTS}
    lists["commands"] = list_commands(binary)
    with start_sample_gateway(binary, scratch) as sample:
        lists["configuration-keys"] = list_configuration_keys(binary, sample.gateway.file)
        lists["record-fields"] = list_record_fields(sample.records)
        lists["metrics"] = list_metrics(sample.metrics_page)
        candidates = documented_routes(checkout / "docs") | {entry.name for entry in previous_list("routes")}
        lists["routes"] = list_routes(sample, candidates)
    return lists


def previous_list(name: str) -> set[Entry]:
    return read_list(name) if (FOLDER / f"{name}.txt").exists() else set()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m compatibility", description=__doc__)
    parser.add_argument("checkout", type=Path, help="the release's checkout")
    checkout = parser.parse_args().checkout.resolve()
    if not (checkout / ".build/release/sallyport").is_file():
        parser.error(f"there is no release build in {checkout}; run `make build` there")
    # The harness prints the output of every program that it runs.
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        lists = list_everything(checkout, Path(scratch))
    for name, entries in lists.items():
        write_list(name, entries)
        print(f"{name}.txt: {len(entries)} entries")


if __name__ == "__main__":
    main()
