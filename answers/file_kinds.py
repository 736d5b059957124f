"""What a file is, by its path: prose, a test, or made by a program."""

import re
from functools import lru_cache

_PROSE = re.compile(
    r"\.(?:md|markdown|rst|adoc|png|jpe?g|gif|svg)$|(?:^|/)docs?/.*\.(?:txt|mdx)$"
    r"|(?:^|/)(?:readme|license|licence|changelog|authors|notice|notes|todo|codeowners)(?:\.txt)?$"
    r"|(?:^|/)\.git(?:ignore|attributes)$|(?:^|/)\.git/",
    re.IGNORECASE,
)
_TEST = re.compile(
    r"(?:^|/)(?:tests?|specs?|__tests__|e2e|\w+_tests?|\w+[._]?Tests)/"
    r"|(?:^|/)(?:test_[^/]+|tests?\.\w+)$"
    r"|[._-](?:test|spec)s?\.\w+$|[a-z](?:Tests?|Spec|IT)\.\w+$|\.bats$"
)
_GENERATED = re.compile(
    r"\.lock[b]?$|\.lockfile$|(?:^|/)(?:go\.(?:work\.)?sum|package-lock\.json|npm-shrinkwrap\.json"
    r"|pnpm-lock\.yaml|Package\.resolved|packages\.lock\.json|\.terraform\.lock\.hcl)$"
    r"|(?:^|/)(?:vendor|node_modules|dist|_*generated_*|__snapshots__)/"
    r"|\.(?:min\.(?:js|css)|(?:js|css)\.map|snap|pb\.\w+|g\.dart|freezed\.dart|pbxproj|Designer\.cs)$"
    r"|_pb2(?:_grpc)?\.pyi?$|[._](?:gen|generated)\.\w+$"
)
_GENERATED_HEADER = re.compile(
    r"^\W{1,8}(?:@generated\b|.{0,80}\b(?:generated|g[ée]n[ée]r[ée]e?)\b.{0,120}"
    r"(?:do not (?:edit|modify)|ne pas (?:modifier|[ée]diter))"
    r"|(?:this (?:file|code) (?:is|was|has been) )?auto(?:matically |-)?generated\b)",
    re.IGNORECASE | re.MULTILINE,
)


@lru_cache(maxsize=4096)  # it is asked of each edit, for each test run
def is_code(path: str) -> bool:
    """Whether a change to it could change a test's result."""
    return not _PROSE.search(path)


def is_test(path: str) -> bool:
    return bool(_TEST.search(path)) and is_code(path)


def is_generated(path: str, first_lines: str = "") -> bool:
    return bool(_GENERATED.search(path) or _GENERATED_HEADER.search(first_lines))
