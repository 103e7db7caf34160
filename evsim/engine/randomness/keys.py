"""The generator, the keys of its streams, and the hash that orders ties.

The generator is SplitMix64 (Steele, Lea and Flood 2014), which is counter-based: number n of the
stream with a key is `word(key, n)`. What a stream makes has a key of its own, `word(key + label,
n)` for the nth with that label. A compiled run makes its machine code from this module's bytecode,
so a key may come back from it as a negative number that is equal modulo 2**64.
"""

from functools import lru_cache
from hashlib import blake2b

MASK = 2**64 - 1
GOLDEN, MIX_1, MIX_2 = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
# The fraction of the square root of 3: the step from the key of one call of a method to the next.
CALL = 0xBB67AE8584CAA73B


def word(key: int, n: int) -> int:
    z = (key + n * GOLDEN) & MASK
    z = (z ^ z >> 30) * MIX_1 & MASK
    z = (z ^ z >> 27) * MIX_2 & MASK
    return z ^ z >> 31


def uniform(key: int, n: int) -> float:
    """In [0, 1)."""
    return (word(key, n) >> 11) * 2.0**-53


def tie_order(key: int, tick: int) -> int:
    """An agent's place among those due at `tick`. Distinct keys give distinct places."""
    z = (key ^ tick) * MIX_1 & MASK
    return (z ^ z >> 32) * MIX_2 & MASK


@lru_cache(maxsize=4096)
def label_of(*parts: str | int) -> int:
    """63 bits that stand for a name. Stored counts go by them, so no label may ever change."""
    texts = (str.__str__(part) if isinstance(part, str) else hex(part) for part in parts)
    digest = blake2b("\0".join(texts).encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


CHOICE, PICK, PREPARATION = label_of("choice"), label_of("pick"), label_of("preparation")
IDLE, AGAIN, OTHER = label_of("idle"), label_of("again"), label_of("other")
