"""Ways to make a Redis answer with errors. Each lasts for a `with` block."""

import contextlib

import redis as redis_py

from support.waiting import wait_until


@contextlib.contextmanager
def setting(redis, name, value):
    before = redis.client.config_get(name)[name]
    redis.client.config_set(name, value)
    yield
    redis.client.config_set(name, before)


def fails(command):
    try:
        command()
    except redis_py.RedisError:
        return True
    return False


def out_of_memory(world, redis):
    return setting(redis, "maxmemory", 1)


def too_few_replicas(world, redis):
    return setting(redis, "min-replicas-to-write", 1)


@contextlib.contextmanager
def failing_to_save(world, redis):
    (redis.folder / "dump.rdb").mkdir()
    with setting(redis, "save", "3600 1"):
        redis.client.bgsave()
        wait_until(lambda: fails(lambda: redis.client.delete("nothing")))
        yield


@contextlib.contextmanager
def read_only(world, redis):
    redis.client.slaveof(redis.host, world.port())
    yield
    redis.client.slaveof()


@contextlib.contextmanager
def keys_denied(world, redis):
    redis.client.execute_command("ACL SETUSER app resetkeys")
    yield
    redis.client.execute_command("ACL SETUSER app allkeys")


@contextlib.contextmanager
def scripts_denied(world, redis):
    redis.client.execute_command("ACL SETUSER app -@scripting")
    yield
    redis.client.execute_command("ACL SETUSER app +@scripting")


@contextlib.contextmanager
def running_a_long_script(world, redis):
    redis.client.config_set("lua-time-limit", 10)
    connection = redis.connect().connection_pool.get_connection("EVAL")
    connection.send_command("EVAL", "while true do end", 0)
    wait_until(lambda: fails(redis.client.ping))
    yield
    redis.client.script_kill()
    connection.disconnect()


WRITE_FAULTS = [
    (out_of_memory, "OOM|memory"),
    (too_few_replicas, "replicas"),
    (failing_to_save, "MISCONF"),
    (read_only, "READONLY|replica"),
    (keys_denied, "NOPERM|permission"),
    (scripts_denied, "NOPERM|permission"),
]


def user_url(redis, *rules):
    redis.client.execute_command("ACL SETUSER app on >secret ~* &* +@all", *rules)
    return f"redis://app:secret@{redis.address}"
