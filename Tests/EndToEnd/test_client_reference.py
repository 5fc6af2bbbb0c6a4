"""The library's list of system packages, and the check that its public declarations are documented."""

import json
import re
import sys
import textwrap

import pytest

from harness.processes import REPOSITORY, run

pytestmark = pytest.mark.unsanitized(reason="it runs no part of the product")


@pytest.mark.cpu_heavy
def test_the_docs_list_the_system_packages_of_the_library_products_and_no_others(lab):
    package = json.loads(run("swift", "package", "--scratch-path", lab.folder, "dump-package", cwd=REPOSITORY).stdout)
    targets = {target["name"]: target for target in package["targets"]}

    def packages_of(name):
        target = targets[name]
        own = {each for provider in target.get("providers") or [] for each in provider["apt"][0]}
        return own.union(*(packages_of((each.get("target") or each["byName"])[0]) for each in target["dependencies"]))

    def listed(page):
        (words,) = re.findall(r"^sudo apt install (.*)$", (REPOSITORY / "docs" / page).read_text(), re.MULTILINE)
        return set(words.split()) - {"pkg-config"}

    libraries = [product["targets"][0] for product in package["products"] if "library" in product["type"]]
    assert listed("client.md") == set().union(*map(packages_of, libraries))
    assert listed("secure-store.md") == packages_of("SallyportSecureStore")


def problems_in(lab, source):
    file = lab.folder / "Sample.swift"
    file.write_text(textwrap.dedent(source).lstrip())
    result = run(sys.executable, REPOSITORY / "Scripts/check_doc_comments.py", file)
    lines = [int(line.split(":")[1]) for line in result.stdout.splitlines()]
    assert result.returncode == bool(lines)
    return lines


def test_each_undocumented_declaration_is_reported(lab):
    source = """
        public enum State {
          case open
          /// Two at once.
          case shut, gone
          /// It reads.
          @discardableResult public func read(
            count: Int
          ) async throws(Failure) -> Int { 0 }
          /// Its size.
          public var size: Int {
            get throws { 0 }
          }
          // Not a doc comment.
          nonisolated public static let shared = State.open
        }
        /// A store.
        public protocol Store {
          func read()
        }
        """
    assert problems_in(lab, source) == [1, 2, 4, 6, 10, 14, 18]


def test_what_is_documented_or_not_public_passes(lab):
    source = """
        public import Glibc
        /// A body.
        public enum Body {
          /// Chunks from a closure.
          case stream(length: Int?, chunks: () throws -> Int)
          /// It keeps a closure.
          @available(*, deprecated)
          public init(_ read: @escaping () throws -> Int) {}
          /// It reads.
          /// - Throws: `Failure`.
          public func read() throws {
            switch self {
            case .stream: break
            }
          }
          func hidden() throws {}
        }
        enum Hidden {
          case one, two
        }
        """
    assert problems_in(lab, source) == []
