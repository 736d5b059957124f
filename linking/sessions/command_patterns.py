"""Pieces of the regular expressions that find a program in a command line."""

MAX_CHARS = 20_000
"""How much of a command, an output or a prompt is read."""

# What may stand before a program's name: `cd a && `, `sudo `, `bash -c "`, `A=1 timeout 9 /usr/bin/`.
# The assignments are atomic and bounded, or a here-document full of them would take exponential time.
START = r"(?:^|[;&|({!\n`]|\b(?:if|then|else|do|time|exec|command|env|xargs|sudo|rtk)\s|\s--\s"
START += r"|\b(?:uv|poetry|pixi|devbox) run\s|\s-(?:l?c|Command)\s+['\"])[ \t]*+"
START += r"(?>\w+=(?:'[^'\n]*'|\"[^\"\n]*\"|[^\s;&|]*)[ \t]+(?:\\\n[ \t]*)?){0,8}"
START += r"(?:timeout\s+\S+\s+)?(?:[\w./~-]{0,200}/)?"
WORD = r"(?:'[^'\n]*'|\"[^\"\n]*\"|[^\s;&|()'\"])+"
# `git` with the options that come before its command, as in `git -C shop --no-pager`.
# They are bounded too, or a text that repeats `git -c` would take quadratic time.
_GIT_OPTION = rf"(?:-[Cc]|--git-dir|--work-tree)\s+{WORD}|--[\w-]+(?:={WORD})?"
GIT = rf"git(?:\.exe)?(?:\s+(?:{_GIT_OPTION})){{0,16}}"
# The arguments, up to the end of this one command.
REST = r"((?:[^\n;&|)\\]|\\.|\\\n)*)"
