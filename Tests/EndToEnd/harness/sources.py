"""Access to the Swift sources, for tests that compare them with the documentation."""

from harness.processes import REPOSITORY


def source_path(name):
    """Returns the one path under Sources that ends in `name`, whichever module has it."""
    paths = list((REPOSITORY / "Sources").rglob(name))
    assert len(paths) == 1, f"expected one {name} under Sources, but found {paths}"
    return paths[0]
