"""The man page and the completions, as man and the shells read them, and the manual's page of commands."""

import re
import shlex

import pytest

from harness.processes import REPOSITORY, SALLYPORT, run

DEVICE_COMMANDS = {"activate", "unlock", "fetch", "agent", "tunnel", "diagnose", "listen", "store"}

# Zsh completes only at a terminal. This one types a line and a tab, and prints what the completion system was offered.
ZSH_DRIVER = r"""
zmodload zsh/zpty
zpty shell zsh -f
zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -u -d $1/completions.dump"
zpty -w shell 'compadd() { local -a found; builtin compadd -O found "$@"; print -l -- $found >>offers }'
zpty -w shell 'offer() { _main_complete; print FINI""SHED }; zle -C offer complete-word offer; bindkey "^I" offer'
zpty -n -w shell "$2"$'\t'
zpty -r shell screen '*FINISHED*'
zpty -d shell
cat offers && rm offers
"""


def bash_offers(folder, line):
    words = line.split(" ")
    state = f"COMP_WORDS=({shlex.join(words)}); COMP_CWORD={len(words) - 1}"
    call = f'_sallyport sallyport {shlex.quote(words[-1])}; printf "%s\\n" "${{COMPREPLY[@]}}"'
    return run("bash", "-c", f"source _sallyport; {state}; {call}", cwd=folder)


def zsh_offers(folder, line):
    return run("zsh", "-f", "-c", ZSH_DRIVER, "zsh", folder, line, cwd=folder)


def fish_offers(folder, line):
    script = "source _sallyport; complete --do-complete $argv[1] | cut -f1"
    return run("env", f"HOME={folder}", "fish", "--no-config", "-c", script, line, cwd=folder)


@pytest.fixture(scope="module")
def helps():
    """The output of --help for each command."""
    listing = run(SALLYPORT, "--help").stdout.partition("Commands:\n")[2].partition("\n\n")[0]
    names = [line.strip().split("  ")[0] for line in listing.splitlines()]
    assert {"token", *DEVICE_COMMANDS} <= {name.split()[0] for name in names}
    return {name: run(SALLYPORT, *name.split(), "--help").stdout for name in names}


@pytest.mark.parametrize(("shell", "offers"), [("bash", bash_offers), ("zsh", zsh_offers), ("fish", fish_offers)])
def test_a_shell_completes_every_command_and_option(tmp_path, helps, shell, offers):
    (tmp_path / "_sallyport").write_text(run(SALLYPORT, "completions", shell).stdout)

    def after(typed):
        result = offers(tmp_path, f"sallyport {typed}")
        assert result.stderr == ""
        return set(result.stdout.split())

    assert after("") == {name.split()[0] for name in helps}
    assert after("ser") == {"serve", "service"}
    assert after("token ") == {"new"}
    for name, text in helps.items():
        assert after(f"{name} --") == {"--help", *re.findall(r"^  (--[\w-]+)", text, re.MULTILINE)}
    if shell != "bash":
        # For bash, it is readline that falls back on file names.
        assert after("serve --config _sally") == {"_sallyport"}


def test_an_unknown_shell_is_wrong_usage():
    result = run(SALLYPORT, "completions", "csh")

    assert (result.returncode, result.stdout) == (2, "")
    assert "bash, zsh or fish" in result.stderr


def test_the_man_page_says_all_that_the_help_does(helps):
    page = run("groff", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=300n", stdin=run(SALLYPORT, "manual").stdout)

    assert (page.returncode, page.stderr) == (0, "")
    shown = " ".join(page.stdout.split())
    for text in helps.values():
        for line in text.splitlines():
            assert " ".join(line.removeprefix("Usage:").split()) in shown


def test_the_man_page_has_each_variable_that_the_manual_tells_a_user_to_set():
    variables = set(re.findall(r"SALLYPORT_\w+", (REPOSITORY / "docs/commands.md").read_text()))
    environment = run(SALLYPORT, "manual").stdout.partition(".SH ENVIRONMENT")[2].partition(".SH")[0]

    assert variables == set(re.findall(r"SALLYPORT_\w+", environment))


def test_the_manual_has_each_command_and_each_option_of_a_devices(helps):
    page = (REPOSITORY / "docs/commands.md").read_text()
    of_devices = "".join(text for name, text in helps.items() if name.split()[0] in DEVICE_COMMANDS)

    assert {name.split()[0] for name in helps} <= set(re.findall(r"`([\w-]+)", page.partition("\n## ")[0]))
    assert set(re.findall(r"^  (--[\w-]+)", of_devices, re.MULTILINE)) <= set(re.findall(r"--[\w-]+", page))
