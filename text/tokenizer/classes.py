"""Write classes.txt, by asking Python's tokenizers how it treats each code point.

That library takes its character classes from several versions of Unicode, none of them Go's.
Each line of the file is a code point in hex, and then either the bits of the class that starts
there, or "=" and its lower case.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from tokenizers import normalizers, pre_tokenizers


def tests() -> list[Callable[[str], bool]]:
    """One for each bit, in the order of the constants in classes.go."""
    clean = normalizers.BertNormalizer(True, False, False, False).normalize_str
    chinese = normalizers.BertNormalizer(False, True, False, False).normalize_str
    strip = normalizers.BertNormalizer(False, False, True, False).normalize_str
    marks = normalizers.StripAccents().normalize_str
    nfd, nfkd = normalizers.NFD().normalize_str, normalizers.NFKD().normalize_str
    spaces = pre_tokenizers.WhitespaceSplit().pre_tokenize_str
    bert = pre_tokenizers.BertPreTokenizer().pre_tokenize_str
    gpt = pre_tokenizers.ByteLevel(add_prefix_space=False).pre_tokenize_str
    digits = pre_tokenizers.Digits().pre_tokenize_str
    words = pre_tokenizers.Whitespace().pre_tokenize_str
    return [
        lambda c: not spaces(c),
        lambda c: not clean(c),
        lambda c: chinese(c) != c,
        lambda c: len(bert(f"a{c}a")) == 3,
        lambda c: nfd(c) == c and not strip(c),
        lambda c: not marks(c),
        lambda c: len(gpt(f"a{c}")) == 1,
        lambda c: len(gpt(f"1{c}")) == 1,
        lambda c: len(digits(f"1{c}")) == 1,
        lambda c: len(words(f"a{c}a")) == 1,
        lambda c: nfkd(c) != c,
        lambda c: nfd(c) == c and nfd(f"\u0345{c}\u0334") != f"\u0345{c}\u0334",
    ]


def main() -> None:
    each, lower = tests(), normalizers.Lowercase().normalize_str
    lines, last = [], -1
    for point in (*range(0xD800), *range(0xE000, 0x110000)):
        c = chr(point)
        if (bits := sum(test(c) << i for i, test in enumerate(each))) != last:
            lines.append(f"{point:x} {bits:x}\n")
            last = bits
        if lower(c) != c:
            lines.append(f"{point:x} ={lower(c)}\n")
    Path(__file__).with_name("classes.txt").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
