"""Unpacks what the release wrote, and compares today's answers with those that it gave."""

import hashlib
import json
import sqlite3
import tarfile
import time
from contextlib import closing
from functools import cache
from pathlib import Path

TAR = Path(__file__).with_name("fixture.tar.xz")


def unpack(name, folder="."):
    """Puts one of the fixture's archives at `folder`/archive."""
    with tarfile.open(TAR) as tar:
        members = [member for member in tar if member.name.startswith(f"{name}/")]
        tar.extractall(folder, members, filter="data")
    return Path(folder, name).rename(Path(folder, "archive"))


@cache
def recorded(name):
    """One of the fixture's JSON files."""
    with tarfile.open(TAR) as tar:
        return json.load(tar.extractfile(f"{name}.json"))


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def dump_redis(client):
    """Every key as plain data, since DUMP's format differs between servers. Bytes are Latin-1."""
    readers = {
        b"string": lambda key: [client.get(key)],
        b"list": lambda key: client.lrange(key, 0, -1),
        b"set": lambda key: sorted(client.smembers(key)),
        b"hash": lambda key: [part for pair in client.hgetall(key).items() for part in pair],
        b"zset": lambda key: [
            part
            for member, score in client.zrange(key, 0, -1, withscores=True)
            for part in (repr(score).encode(), member)
        ],
    }
    writers = {b"string": "SET", b"list": "RPUSH", b"set": "SADD", b"hash": "HSET", b"zset": "ZADD"}
    commands = []
    for key in sorted(client.keys()):
        kind = client.type(key)
        words = [key, *readers[kind](key)]
        commands.append([writers[kind], *(word.decode("latin-1") for word in words)])
    return commands


def _in_ten_minutes():
    """A gate's note is kept for ten minutes. Unless that is renewed, no test would read it."""
    return int((time.time() + 600) * 1000)


def load_killed_in_sqlite():
    archive = unpack("killed-sqlite")
    with closing(sqlite3.connect(archive / ".work/state.sqlite")) as database, database:
        database.execute("UPDATE gates SET keep = ? WHERE note != ''", [_in_ten_minutes()])


def load_killed_in_redis(client):
    unpack("killed-redis")
    for command, *words in recorded("redis"):
        client.execute_command(command, *(word.encode("latin-1") for word in words))
    for gate in client.keys("archiver:gate:*"):
        if client.hget(gate, "note"):
            client.hset(gate, "keep", _in_ten_minutes())


def cut_to(old, new):
    """`new` without the fields that were added since `old`, so that the two can be compared."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: cut_to(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [cut_to(*pair) for pair in zip(old, new, strict=True)]
    return new


def fields_of(value, path=""):
    """The path of each field in a JSON value, alone and with its type unless it is null."""
    found = {path}
    if isinstance(value, dict):
        for key, inner in value.items():
            found |= fields_of(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            found |= fields_of(inner, f"{path}[]")
    if value is not None:
        found.add(f"{path}: {type(value).__name__.replace('float', 'int')}")
    return found
