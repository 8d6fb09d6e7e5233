"""Seeded damage to the bytes, words and values of a file."""

import io
import json
import pickle
import re

import numpy as np
import pandas as pd

WORDS = [
    b"",
    b"0",
    b"-1",
    b"0.5",
    b"1e9",
    b"1e-320",
    b"1e308",
    b"1e999",
    b"999999999",
    b"9" * 30,
    b"9" * 5000,
    b"NaN",
    b"nan",
]
WORDS += [
    b"Infinity",
    b"-inf",
    b"null",
    b"true",
    b'"x"',
    b'""',
    b"[]",
    b"{}",
    b"\0",
    b"\xff",
    "²".encode(),
    b"~x",
    b"\\u0000",
]
WORDS += [b"[" * 3000 + b"]" * 3000, b"<a>" * 3000 + b"</a>" * 3000]
VALUES = [
    None,
    True,
    "",
    "x",
    0,
    -1,
    0.5,
    10**9,
    10**30,
    1e308,
    float("nan"),
    float("inf"),
    [],
    {},
    [[]],
    [1],
    {"a": 1},
]
ARRAYS = [np.zeros(0), np.zeros((2, 2, 2)), np.array(1.0), np.array(["x"]), np.array([None]), np.full((1, 7), np.nan)]
_WORD = re.compile(rb'"[^"\n]*"|[\w.+-]+')


def flipped(content, random):
    damaged = bytearray(content)
    for _ in range(random.choice([1, 1, 3])):
        damaged[random.randrange(len(content))] ^= 1 << random.randrange(8)
    return bytes(damaged)


def cut(content, random):
    start, end = sorted(random.randrange(len(content)) for _ in range(2))
    before, after = content[:start], content[end:]
    return random.choice([b"", before, content[:end], after, before + after, content[:end] + content[start:]])


def reworded(content, random):
    if not (words := list(_WORD.finditer(content[:50_000]))):
        return content
    word = random.choice(words)
    new = random.choice(WORDS) if random.random() < 0.8 else random.choice(words)[0]
    return content[: word.start()] + new + content[word.end() :]


def with_other_value(value, random, values):
    """One part, at any depth, replaced or left out."""
    if isinstance(value, dict | list) and value and random.random() < 0.9:
        key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if random.random() < 0.08:
            del value[key]
        else:
            value[key] = with_other_value(value[key], random, values)
        return value
    return random.choice(values)


def with_other_column(table, random):
    name, value = random.choice(list(table)), random.choice([each for each in VALUES if each not in (10**30, {})])
    return random.choice([table.assign(**{name: [value] * len(table)}), table.drop(columns=name), table[:0]])


def retyped(content, suffix, random):
    """Still a sound file of its kind, which holds the wrong thing."""
    file = io.BytesIO()
    if suffix == ".json":
        return json.dumps(with_other_value(json.loads(content), random, VALUES)).encode()
    if suffix == ".pkl" and b"torch" not in content:
        return pickle.dumps(with_other_value(pickle.loads(content), random, VALUES + ARRAYS))
    if suffix == ".parquet":
        with_other_column(pd.read_parquet(io.BytesIO(content)), random).to_parquet(file)
    elif suffix == ".feather":
        with_other_column(pd.read_feather(io.BytesIO(content)), random).to_feather(file)
    elif suffix == ".npy":
        np.save(file, random.choice([*ARRAYS, np.full((4, 4, 3), random.choice(VALUES[:12]))]))
    elif suffix == ".npz":
        arrays = dict(np.load(io.BytesIO(content)))
        np.savez(file, **arrays | {random.choice(list(arrays)): random.choice(ARRAYS)})
    else:
        return reworded(content, random)
    return file.getvalue()


def mutated(files, random):
    """The name of one of the files, and its damaged content."""
    name = random.choice(sorted(files))
    damage = random.choice([flipped, cut, reworded, None, None])
    return name, damage(files[name], random) if damage else retyped(files[name], name[name.rindex(".") :], random)
