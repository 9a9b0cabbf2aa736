"""Write classes.txt and properties.txt, by asking Python's tokenizers about each code point.

That library takes its character classes from several versions of Unicode, none of them Go's.
Each line of classes.txt is a code point in hex, and then either the bits of the class that starts
there, or "=" and its lower case. Each line of properties.txt is a property of its regular
expressions, and then the ranges of code points that have it.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from tokenizers import Regex, normalizers, pre_tokenizers

POINTS = (*range(0xD800), *range(0xE000, 0x110000))
PROPERTIES = """
    Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Zl Zp Cc Cf Co Cn
    Alpha Upper Lower Space Blank XDigit ASCII Any Emoji Emoji_Presentation Extended_Pictographic
    Arabic Armenian Bengali Bopomofo Cyrillic Devanagari Ethiopic Georgian Greek Gujarati Gurmukhi
    Han Hangul Hebrew Hiragana Kannada Katakana Khmer Lao Latin Malayalam Mongolian Myanmar Oriya
    Sinhala Tamil Telugu Thai Tibetan
"""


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


def classes() -> str:
    each, lower = tests(), normalizers.Lowercase().normalize_str
    lines, last = [], -1
    for point in POINTS:
        c = chr(point)
        if (bits := sum(test(c) << i for i, test in enumerate(each))) != last:
            lines.append(f"{point:x} {bits:x}\n")
            last = bits
        if lower(c) != c:
            lines.append(f"{point:x} ={lower(c)}\n")
    return "".join(lines)


def properties() -> str:
    everything, lines = "".join(map(chr, POINTS)), []
    for name in PROPERTIES.split():
        runs = pre_tokenizers.Split(Regex(rf"\p{{{name}}}+"), "removed", invert=True)
        ranges = (f"{ord(r[0]):x}-{ord(r[-1]):x}" for r, _ in runs.pre_tokenize_str(everything))
        lines.append(f"{name} {' '.join(ranges)}\n")
    return "".join(lines)


def main() -> None:
    Path(__file__).with_name("classes.txt").write_text(classes(), encoding="utf-8")
    Path(__file__).with_name("properties.txt").write_text(properties(), encoding="utf-8")


if __name__ == "__main__":
    main()
