"""Sends commands to one Redis server, and says what its errors mean.

A command goes with its *place*: a key, or the start of keys, by which a cluster finds its node.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import sha1
from importlib.resources import files
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.exceptions import ClusterDownError, NoPermissionError, NoScriptError
from redis.retry import Retry

from archiver.errors import UsageError
from archiver.state.base import StateError, UnreachableError

PREFIX = "archiver:"
_NOT_PRIMARY = re.compile(r"READONLY|MASTERDOWN|NOREPLICAS|Link with MASTER is down")
_ACL = "Its user needs +@read +@write +@scripting +@connection +info +time, on the keys archiver:*"
_CLUSTER_DOWN = ". Its cluster lacks a node or was never formed: see `redis-cli --cluster check`"

Command = tuple[Any, ...]  # a name or a Script, and the arguments


class Script:
    """Files of lua/, joined. In a command, it is followed by its number of keys, as in EVAL."""

    def __init__(self, *names: str) -> None:
        folder = files("archiver.state") / "lua"
        self.source = "\n".join((folder / f"{name}.lua").read_text() for name in names)
        self.digest = sha1(self.source.encode(), usedforsecurity=False).hexdigest()


def connect(parameters: Mapping[str, Any]) -> redis.Redis:
    """`parameters` are redis-py's, with `url` and `redis_cls` as scrapy-redis has them."""
    options = {"socket_timeout": 5, "socket_connect_timeout": 5, **parameters}
    # A call that is sent twice would be refused, so the worker decides what to repeat.
    options |= {"retry": Retry(NoBackoff(), 0), "decode_responses": False}
    options.pop("retry_on_timeout", None)
    kind, url = options.pop("redis_cls", redis.Redis), options.pop("url", None)
    if isinstance(kind, type) and issubclass(kind, redis.RedisCluster):
        raise UsageError("Leave redis_cls out: the address of any one node leads to its cluster")
    try:
        client: redis.Redis = kind.from_url(url, **options) if url else kind(**options)
        client.connection_pool.make_connection()  # it checks the options, and dials nothing
    except (ValueError, TypeError, redis.RedisError) as error:
        # The text of a ValueError may quote part of a password.
        cause = error if isinstance(error, TypeError) else "it must look like redis://host:6379/0"
        raise UsageError(f"Bad Redis address: {cause}") from None
    return client


def _answer(client: Any, connection: Any, command: Command) -> Any:
    try:
        return client.parse_response(connection, command[0])
    except redis.ResponseError as error:
        return error


def _send(batches: Mapping[Any, Sequence[Command]]) -> dict[Any, list[Any]]:
    """Writes to every server before it reads from any, so that they work side by side."""
    connections = {}
    try:
        for client, commands in batches.items():
            connection = connections[client] = client.connection_pool.get_connection()
            connection.send_packed_command(connection.pack_commands(commands))
        return {
            client: [_answer(client, connection, command) for command in batches[client]]
            for client, connection in connections.items()
        }
    except BaseException:
        for connection in connections.values():  # answers may still be on their way
            connection.disconnect()
        raise
    finally:
        for client, connection in connections.items():
            client.connection_pool.release(connection)


def exchange(requests: Sequence[tuple[Any, Command]]) -> list[Any]:
    """The answer of each client's server to its command. A refusal is given, and not raised."""
    batches: dict[Any, list[Command]] = {}
    for client, (name, *rest) in requests:
        command = ("EVALSHA", name.digest, *rest) if isinstance(name, Script) else (name, *rest)
        batches.setdefault(client, []).append(command)
    by_client = {client: iter(found) for client, found in _send(batches).items()}
    answers = [next(by_client[client]) for client, _ in requests]
    for number, (client, (script, *rest)) in enumerate(requests):
        if isinstance(answers[number], NoScriptError):
            (answers[number],) = exchange([(client, ("EVAL", script.source, *rest))])
    return answers


class Nodes:
    """One server, which has the whole state as one partition. Safe to call from several threads."""

    acl = _ACL

    def __init__(self, client: redis.Redis) -> None:
        self._client = client
        where = client.connection_pool.connection_kwargs
        place = where.get("path") or f"{where.get('host', 'localhost')}:{where.get('port', 6379)}"
        self.name = f"Redis at {place}"
        self.roots = [PREFIX]  # how the keys of each partition begin
        self.any_root = PREFIX  # the same, as a pattern for SCAN

    def close(self) -> None:
        self._client.close()

    def is_cluster(self) -> bool:
        """Asks for two keys of different slots, which needs no permission beyond reading."""
        with self.errors():
            try:
                self._client.exists(PREFIX + "identity", PREFIX + "collections")
            except redis.exceptions.ClusterCrossSlotError:
                return True
        return False

    def owners(self) -> list[object]:
        """For each partition, what tells its node from the others."""
        return [self._client]

    def one_root_a_node(self) -> list[str]:
        """The places for a command that is to reach each node once."""
        return [*dict(zip(self.owners(), self.roots, strict=True)).values()]

    def keys_of_script(self, root: str) -> Command:
        """What a script that works under this root declares, as in EVAL."""
        return (0,)

    def run(self, commands: Sequence[tuple[str, Command]]) -> list[Any]:
        """The answers. Those of one node run in order, but others' may come between."""
        with self.errors():
            answers = self._exchange(commands)
            for answer in answers:
                if isinstance(answer, redis.RedisError):
                    raise answer
        return answers

    def one(self, place: str, *command: Any) -> Any:
        """As `run`, for one command."""
        return self.run([(place, command)])[0]

    def _exchange(self, commands: Sequence[tuple[str, Command]]) -> list[Any]:
        return exchange([(self._client, command) for _, command in commands])

    def _look_again(self) -> None:
        """After a failover the name leads to another node, but only for a new connection."""
        self._client.connection_pool.disconnect(inuse_connections=False)

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Turns redis-py's errors into ours."""
        try:
            yield
        except redis.AuthenticationError:
            raise UsageError(f"{self.name} needs a password, or refused this one") from None
        except (redis.ConnectionError, redis.TimeoutError) as error:
            self._look_again()
            raise UnreachableError(f"{self.name} is unreachable: {error}") from None
        except NoPermissionError as error:
            raise UsageError(f"{self.name} refused a command: {error}. {self.acl}") from None
        except redis.RedisError as error:
            is_down = isinstance(error, redis.ReadOnlyError | ClusterDownError)
            if is_down or _NOT_PRIMARY.search(str(error)):
                self._look_again()
                hint = _CLUSTER_DOWN if isinstance(error, ClusterDownError) else ""
                raise UnreachableError(f"{self.name} takes no writes: {error}{hint}") from None
            if "maxmemory" in str(error):
                raise StateError(f"{self.name} is full: raise its maxmemory") from None
            if str(error).startswith("BUSY"):
                raise UnreachableError(f"{self.name} is busy") from None
            if "SELECT is not allowed in cluster mode" in str(error):
                raise UsageError(
                    f"{self.name} is a cluster, which has only the database 0 and so holds one "
                    "archive: end its URL with /0"
                ) from None
            raise StateError(f"{self.name} refused a call: {error}") from None
