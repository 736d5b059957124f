"""The `sed -i` scripts that `rewind` applies itself."""

import pytest

from hindlog.base.shell import commands
from hindlog.importers.edits.sed import read_sed

TEXT = "f(a) + f(a)\nsrc/b = 12\nété\n"


def sed(arguments):
    return read_sed(commands(f"{arguments} file")[0].words)


@pytest.mark.parametrize(
    ("arguments", "result"),
    [
        ("-i 's/f(a)/g/'", "g + f(a)\nsrc/b = 12\nété\n"),
        ("-i '' 's/f(a) +/[&]/g; 3d'", "[f(a) +] f(a)\nsrc/b = 12\n"),
        (r"-i.bak 's/\(.*\) = \([0-9]\+\)$/\2 \& \1/'", "f(a) + f(a)\n12 & src/b\nété\n"),
        (r"-Ei 's#(src|lib)/(\w)#\2\n#'", "f(a) + f(a)\nb\n = 12\nété\n"),
        (r"-i -e '/src\/b/d' -e '3s/^./E/'", "f(a) + f(a)\nEté\n"),
        (r"-i '1,2s/\b[[:alpha:]]\b/x/g'", "x(x) + x(x)\nsrc/x = 12\nété\n"),
        ("-i 's/^/# /'", "# f(a) + f(a)\n# src/b = 12\n# été\n"),
        ("-i 1,9d", ""),
    ],
)
def test_simple_scripts_are_applied(arguments, result):
    assert sed(arguments).apply(TEXT) == result


@pytest.mark.parametrize(
    "arguments",
    [
        "-i 's/a/date/e'",
        "-i 's/a/b/w out'",
        "-i '1r /etc/passwd'",
        "-i -f script.sed",
        "-n -i s/a/b/",
        '-i "s/a/$NEW/"',
        r"-i 's/a/\U&/'",
        r"-i '' 's/\ba/b/'",
    ],
)
def test_any_other_is_not(arguments):
    assert sed(arguments) is None


def test_odd_patterns_and_texts():
    assert sed("-Ei 's/(a+)+b/c/'").apply("a" * 5000) == "a" * 5000
    assert sed(r"-i 's/\(a\)\1/b/'").apply("aa\n") is None
    assert sed("-i s/a/b/").apply("a\udcff\n") is None
    assert sed(f"-i '{'s/a/aaaaaaaaaa/g;' * 20}'").apply("aaa") is None
