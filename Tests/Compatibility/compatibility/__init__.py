"""Lists the interfaces of a build, and compares them with those of the release. See docs/compatibility.md."""
