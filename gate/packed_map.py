"""An immutable mapping that keeps values compressed when they are seldom read again, as most of a long history is."""

from __future__ import annotations

import pickle
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from rpds import HashTrieMap

V = TypeVar("V")

# The values that were set aside last stay as they are, since those are the ones that are still read.
_UNPACKED = 500
_BUCKETS = 4_096
_RAW_DEFLATE = -13


@dataclass(frozen=True, slots=True, eq=False)
class PackedMap(Mapping[str, V]):
    """Reading a packed value gives an equal one, but never the same object.

    Values are much alike, so each is compressed against `_sample`, the first that was packed. They share buckets,
    since an entry of its own would cost a value more than its bytes. A plain value hides a packed one of its key.
    """

    _plain: HashTrieMap[str, V] = field(default_factory=HashTrieMap)
    _buckets: HashTrieMap[int, bytes] = field(default_factory=HashTrieMap)
    _aside: tuple[str, ...] = ()
    _sample: bytes = b""
    _length: int = 0

    def insert(self, key: str, value: V, *, seldom_read: bool = False) -> PackedMap[V]:
        aside = (*self._aside, key) if seldom_read else self._aside
        length = self._length + (key not in self)
        inserted = PackedMap(self._plain.insert(key, value), self._buckets, aside, self._sample, length)
        return inserted._pack_oldest() if len(aside) > _UNPACKED else inserted

    def __getitem__(self, key: str) -> V:
        value = self._plain.get(key)
        if value is None:
            packed = self._bucket(_number(key))[key]
            value = pickle.loads(zlib.decompressobj(_RAW_DEFLATE, self._sample).decompress(packed))
        return value

    def __contains__(self, key: object) -> bool:
        return key in self._plain or key in self._bucket(_number(str(key)))

    def __iter__(self) -> Iterator[str]:
        yield from self._plain
        yield from (key for number in self._buckets for key in self._bucket(number) if key not in self._plain)

    def __len__(self) -> int:
        return self._length

    def _bucket(self, number: int) -> dict[str, bytes]:
        return pickle.loads(bucket) if (bucket := self._buckets.get(number)) else {}

    def _pack_oldest(self) -> PackedMap[V]:
        key, aside = self._aside[0], self._aside[1:]
        if key not in self._plain:
            return replace(self, _aside=aside)
        data, number = pickle.dumps(self._plain[key]), _number(key)
        packer = zlib.compressobj(wbits=_RAW_DEFLATE, memLevel=4, zdict=(sample := self._sample or data))
        bucket = pickle.dumps(self._bucket(number) | {key: packer.compress(data) + packer.flush()})
        return PackedMap(self._plain.remove(key), self._buckets.insert(number, bucket), aside, sample, self._length)


def _number(key: str) -> int:
    return zlib.crc32(key.encode()) % _BUCKETS
