"""Telling pasted data, such as base64, hex or a list of ids, from the words around it.

A *code* is a word of seven or more characters that has a digit, or one of over thirty letters. Nearly
every code is new to the index, and takes twice its own size there. A few are worth that, as people
search for a commit's hash. In a text that has many, they are *noise*.
"""

import re
from string import ascii_letters, digits, punctuation

_MOST_CODE_CHARS = 1000  # 25 whole hashes

# Codes are looked for in a text's shape, which is several times quicker than in the text. It has as
# many bytes: `v2.1 is ok` has the shape `a0.0 aa aa`. What is not ASCII counts as a space.
_SHAPE_OF = (
    dict.fromkeys(ascii_letters, "a") | dict.fromkeys(digits, "0") | dict.fromkeys(punctuation, ".")
)
_TO_SHAPE = bytes(ord(_SHAPE_OF.get(chr(byte), " ")) for byte in range(256))
_TOO_MANY_LETTERS = b"a" * 31
_CODE = re.compile(rb"0[0a]*(?<=[0a]{7})")  # from its first digit on
_CODE_TO_SPACE = re.compile(_CODE.pattern + rb"[^ ]*")


def without_noise(text: str) -> str:
    """If its distinct codes are too many, each goes, with all that it touches from space to space."""
    if len(text) <= _MOST_CODE_CHARS:
        return text
    data = text.encode()
    shape = data.translate(_TO_SHAPE).replace(_TOO_MANY_LETTERS, b"0" * len(_TOO_MANY_LETTERS))
    codes = {data[code.start() : code.end()] for code in _CODE.finditer(shape)}
    if sum(map(len, codes)) <= _MOST_CODE_CHARS:
        return text
    kept, start = [], 0
    for noise in _CODE_TO_SPACE.finditer(shape):
        kept.append(data[start : shape.rfind(b" ", 0, noise.start()) + 1])
        start = noise.end()
    return b" ".join([*kept, data[start:]]).decode()
