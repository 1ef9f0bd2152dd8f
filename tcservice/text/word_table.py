"""Numbers the distinct tokens in order of appearance. Every byte is compared, so no two share a number."""

from dataclasses import dataclass

import numpy as np
from numpy import int64, uint64
from numpy.typing import NDArray

from tcservice.text.machine import eight_bytes, kernel
from tcservice.text.splitting import LONGEST_WORD, Tokens

_LETTER, _DIGIT, _SIGN = 1, 2, 4
_CLASS_OF = np.full(256, _SIGN, np.uint8)
_CLASS_OF[ord("a") : ord("z") + 1] = _CLASS_OF[128:] = _LETTER
_CLASS_OF[ord("0") : ord("9") + 1] = _DIGIT

# A word's head is its first 16 bytes, as two numbers. No word holds a NUL, so padding with it is safe.
_HEAD = 16
_MASKS = np.array(
    [[(1 << 8 * min(max(length - skip, 0), 8)) - 1 for skip in (0, 8)] for length in range(LONGEST_WORD + 1)],
    np.uint64,
)
_MIX = uint64(0x9E3779B97F4A7C15)
_FIRST_CAPACITY = 1 << 10
_SLOTS_PER_WORD = 4
_NEWLINE = ord("\n")


@dataclass(frozen=True, eq=False)
class NewWords:
    """The tokens that a table has just met for the first time, in the order of their numbers."""

    strings: list[str]
    classes: NDArray[np.uint8]

    @property
    def has_letter(self) -> NDArray[np.bool_]:
        return self.classes & _LETTER > 0

    @property
    def is_compound(self) -> NDArray[np.bool_]:
        return self.classes > _SIGN

    @property
    def is_pause(self) -> NDArray[np.bool_]:
        """A punctuation mark or the end of a text."""
        return self.classes & (_LETTER | _DIGIT) == 0


class WordTable:
    def __init__(self) -> None:
        self.size = 0
        self._slots = np.empty(0, np.int32)
        self._heads = np.empty(0, np.uint64)  # two a word
        self._hashes = np.empty(0, np.uint32)
        self._classes = np.empty(0, np.uint8)
        self._offsets = np.zeros(1, np.int64)
        self._pool = np.empty(0, np.uint8)  # the words, a newline after each
        self._grow(_FIRST_CAPACITY)

    def add(self, tokens: Tokens) -> tuple[NDArray[np.int64], NewWords]:
        """Each token's number, and the words that were not yet in the table."""
        numbers = np.empty(len(tokens.starts), np.int64)
        known, done = self.size, 0
        while True:
            table = (self._slots, self._heads, self._hashes, self._classes, self._offsets, self._pool)
            done, self.size = _number(
                tokens.text, tokens.starts, tokens.ends, numbers, done, self.size, *table
            )
            if done == len(numbers):
                break
            self._grow(len(self._hashes) * (8 if self.size < 1 << 14 else 2))
        spelled = self._pool[self._offsets[known] : self._offsets[self.size]].tobytes().decode()
        return numbers, NewWords(spelled.split("\n")[:-1], self._classes[known : self.size])

    def _grow(self, capacity: int) -> None:
        self._heads = _longer(self._heads, 2 * self.size, 2 * capacity)
        self._hashes = _longer(self._hashes, self.size, capacity)
        self._classes = _longer(self._classes, self.size, capacity)
        self._offsets = _longer(self._offsets, self.size + 1, capacity + 1)
        # Room for the longest words costs nothing until it is written to.
        self._pool = _longer(self._pool, self._offsets[self.size], capacity * (LONGEST_WORD + 1))
        self._slots = np.full(_SLOTS_PER_WORD * capacity, -1, np.int32)
        _fill_slots(self._hashes[: self.size], self._slots)


def _longer(array: NDArray, used: int, length: int) -> NDArray:
    longer = np.empty(length, array.dtype)
    longer[:used] = array[:used]
    return longer


@kernel
def _fill_slots(hashes: NDArray, slots: NDArray) -> None:
    for word in range(len(hashes)):
        slot = hashes[word] & (len(slots) - 1)
        while slots[slot] >= 0:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot] = word


@kernel
def _number(
    text: NDArray,
    starts: NDArray,
    ends: NDArray,
    numbers: NDArray,
    done: int,
    size: int,
    slots: NDArray,
    heads: NDArray,
    hashes: NDArray,
    classes: NDArray,
    offsets: NDArray,
    pool: NDArray,
) -> tuple[int, int]:
    """Open addressing with linear probing. Stops when the table is full; returns tokens done and size."""
    last_slot = uint64(len(slots) - 1)
    for token in range(done, len(starts)):
        start = int64(starts[uint64(token)])
        length = ends[uint64(token)] - start
        low = eight_bytes(text, start) & _MASKS[uint64(length), 0]
        high = eight_bytes(text, start + 8) & _MASKS[uint64(length), 1]
        mixed = (low ^ (high * _MIX)) * _MIX
        for at in range(start + _HEAD, start + length):
            mixed = (mixed + text[uint64(at)]) * _MIX
        hashed = ((mixed ^ (mixed >> uint64(32))) * _MIX) >> uint64(32)
        slot = hashed & last_slot
        while True:
            word = int64(slots[slot])
            if word < 0:
                if size == len(hashes):
                    return token, size
                word = slots[slot] = size
                size += 1
                heads[2 * word], heads[2 * word + 1], hashes[word] = low, high, hashed
                offset, seen = offsets[word], 0
                for step in range(length):
                    pool[uint64(offset + step)] = text[uint64(start + step)]
                    seen |= _CLASS_OF[text[uint64(start + step)]]
                pool[offset + length] = _NEWLINE
                offsets[word + 1], classes[word] = offset + length + 1, seen
                break
            if (heads[uint64(2 * word)] == low) & (heads[uint64(2 * word + 1)] == high):
                if length < _HEAD:
                    break
                offset, step = offsets[word], _HEAD
                while (step < length) & (pool[uint64(offset + step)] == text[uint64(start + step)]):
                    step += 1
                if (step == length) & (pool[uint64(offset + step)] == _NEWLINE):
                    break
            slot = (slot + uint64(1)) & last_slot
        numbers[uint64(token)] = word
    return len(starts), size
