"""The generator, the keys of its streams, and the hash that orders ties.

The generator is SplitMix64 (Steele, Lea and Flood 2014), which is counter-based: number n of the
stream with a key is `word(key, n)`. What a stream makes has a key of its own, `word(key + label,
n)` for the nth with that label.

Only a key's value modulo 2**64 matters. Machine code, mypyc's or Numba's, keeps it in a signed
integer that wraps, so each shift is followed by a mask that takes off the copies of the sign.
"""

from functools import lru_cache
from hashlib import blake2b
from typing import Final

from evsim.native import i64

MASK: Final = 2**64 - 1


def bits(number: int) -> int:
    """Its lowest 64, in the form that the functions here take: signed, in an extension module."""
    bias = 0 if hasattr(bits, "__code__") else 1 << 63
    return ((number + bias) & MASK) - bias


_ALL: Final[i64] = bits(MASK)
MIX_1: Final[i64] = bits(0xBF58476D1CE4E5B9)
MIX_2: Final[i64] = bits(0x94D049BB133111EB)
GOLDEN: Final[i64] = bits(0x9E3779B97F4A7C15)
# The fraction of the square root of 3: the step from the key of one call of a method to the next.
CALL: Final[i64] = bits(0xBB67AE8584CAA73B)


def word(key: i64, n: i64) -> i64:
    z = (key + n * GOLDEN) & _ALL
    z = (z ^ z >> 30 & 0x3_FFFF_FFFF) * MIX_1 & _ALL
    z = (z ^ z >> 27 & 0x1F_FFFF_FFFF) * MIX_2 & _ALL
    return z ^ z >> 31 & 0x1_FFFF_FFFF


def uniform(key: i64, n: i64) -> float:
    """In [0, 1)."""
    top: int = word(key, n) >> 11 & 0x1F_FFFF_FFFF_FFFF
    return top * 2.0**-53


def tie_order(key: i64, tick: i64) -> int:
    """An agent's place among those due at `tick`. Distinct keys give distinct places."""
    z = (key ^ tick) * MIX_1 & _ALL
    order: int = (z ^ z >> 32 & 0xFFFF_FFFF) * MIX_2
    return order & MASK


@lru_cache(maxsize=4096)
def label_of(*parts: str | int) -> int:
    """63 bits that stand for a name. Stored counts go by them, so no label may ever change."""
    texts = [str.__str__(part) if isinstance(part, str) else hex(part) for part in parts]
    digest = blake2b("\0".join(texts).encode("utf-8", "surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


CHOICE: Final = label_of("choice")
PICK: Final = label_of("pick")
PREPARATION: Final = label_of("preparation")
IDLE: Final = label_of("idle")
AGAIN: Final = label_of("again")
OTHER: Final = label_of("other")
