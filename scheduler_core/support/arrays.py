"""Flat integer arrays: the core's one container in hot code."""

from typing import final

from librt.vecs import vec
from mypy_extensions import i64


def filled(length: i64, value: i64) -> vec[i64]:
    return vec[i64]([value] * length)


def counting(length: i64) -> vec[i64]:
    numbers = filled(length, 0)
    for index in range(length):
        numbers[index] = index
    return numbers


def backwards(values: vec[i64]) -> vec[i64]:
    length = len(values)
    result = filled(length, 0)
    for index in range(length):
        result[length - 1 - index] = values[index]
    return result


def positions(order: vec[i64]) -> vec[i64]:
    """The inverse of a permutation."""
    result = filled(len(order), 0)
    for index in range(len(order)):
        result[order[index]] = index
    return result


@final
class Buckets:
    """Items grouped by key: those of `key` are `items[start[key] : start[key + 1]]`, in order."""

    def __init__(self, key_count: i64, keys: vec[i64], items: vec[i64]) -> None:
        start = filled(key_count + 1, 0)
        for key in keys:
            start[key + 1] += 1
        for key in range(key_count):
            start[key + 1] += start[key]
        cursor = start[:]
        grouped = filled(len(keys), 0)
        for index in range(len(keys)):
            key = keys[index]
            grouped[cursor[key]] = items[index]
            cursor[key] += 1
        self.start = start
        self.items = grouped

    def count(self, key: i64) -> i64:
        return self.start[key + 1] - self.start[key]

    def of(self, key: i64) -> vec[i64]:
        return self.items[self.start[key] : self.start[key + 1]]
