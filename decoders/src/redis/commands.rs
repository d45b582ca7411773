//! The commands of Redis, and what their arguments mean.

use std::sync::LazyLock;

use foldhash::HashMap;

const SINGLE_KEY: &str = "BITFIELD BITFIELD_RO BITPOS BLMOVE BLPOP BRPOP BRPOPLPUSH BZPOPMAX \
    BZPOPMIN COPY DECR DECRBY DUMP EXPIRE EXPIREAT EXPIRETIME GEOADD GEODIST GEOHASH GEOPOS \
    GEORADIUS GEORADIUSBYMEMBER GEOSEARCH GEOSEARCHSTORE GET GETBIT GETDEL GETEX GETSET HEXPIRE \
    HGET HGETALL HGETDEL HGETEX HINCRBY HINCRBYFLOAT HKEYS HMGET HMSET HPERSIST HPEXPIRE HPTTL \
    HSETEX HTTL HVALS INCR INCRBY INCRBYFLOAT KEYS LCS LINSERT LMOVE LPOS LSET MOVE PERSIST \
    PEXPIRE PEXPIREAT PEXPIRETIME PFADD PFMERGE PSETEX PTTL RENAME RENAMENX RESTORE RPOPLPUSH \
    SDIFFSTORE SET SETBIT SETEX SINTERSTORE SMEMBERS SMISMEMBER SMOVE SUNIONSTORE TTL TYPE XADD \
    XAUTOCLAIM XCLAIM XPENDING XSETID XTRIM ZDIFFSTORE ZINCRBY ZINTERSTORE ZMSCORE ZRANGESTORE \
    ZRANK ZREVRANK ZSCORE ZUNIONSTORE BF.ADD BF.EXISTS BF.MADD BF.MEXISTS FT.AGGREGATE FT.SEARCH \
    JSON.ARRAPPEND JSON.DEL JSON.GET JSON.MERGE JSON.NUMINCRBY JSON.SET TS.ADD TS.GET TS.RANGE";
/// These have one key too, and answer with a count.
const COUNTING: &str = "APPEND BITCOUNT HDEL HEXISTS HLEN HSET HSETNX HSTRLEN LLEN LPUSH LPUSHX \
    LREM PUBLISH RPUSH RPUSHX SADD SCARD SETNX SISMEMBER SPUBLISH SREM STRLEN XACK XDEL XLEN ZADD \
    ZCARD ZCOUNT ZLEXCOUNT ZREM ZREMRANGEBYLEX ZREMRANGEBYSCORE";
const MANY_KEYS: &str = "DEL EXISTS MGET PFCOUNT SDIFF SINTER SUNION TOUCH UNLINK WATCH";
const WITH_RANGE: &str = "GETRANGE LRANGE LTRIM SUBSTR ZRANGE ZREMRANGEBYRANK ZREVRANGE";
const WITH_COUNT: &str = "HRANDFIELD LPOP RPOP SPOP SRANDMEMBER ZPOPMAX ZPOPMIN ZRANDMEMBER";
const WITH_OFFSET: &str = "LINDEX SETRANGE";
/// These have one key, and the option `COUNT` or `LIMIT`.
const WITH_OPTIONS: &str = "HSCAN SORT SORT_RO SSCAN XRANGE XREVRANGE ZRANGEBYLEX ZRANGEBYSCORE \
    ZREVRANGEBYLEX ZREVRANGEBYSCORE ZSCAN";
const KEYLESS_WITH_OPTIONS: &str = "BLMPOP BZMPOP LMPOP SCAN XREAD XREADGROUP ZMPOP";
const KEYLESS: &str = "BGREWRITEAOF BGSAVE BITOP DBSIZE DEBUG DISCARD ECHO EVAL EVALSHA EVALSHA_RO \
    EVAL_RO EXEC FCALL FCALL_RO FLUSHALL FLUSHDB FUNCTION JSON.MGET LASTSAVE LATENCY MEMORY MODULE \
    MSET MSETNX MULTI OBJECT PUBSUB RANDOMKEY SAVE SCRIPT SHUTDOWN SINTERCARD SLOWLOG SWAPDB TIME \
    UNWATCH WAIT XGROUP XINFO ZDIFF ZINTER ZINTERCARD ZUNION";
const SUBSCRIPTIONS: &str = "PSUBSCRIBE PUNSUBSCRIBE SSUBSCRIBE SUBSCRIBE SUNSUBSCRIBE UNSUBSCRIBE";
/// These look after the connection or the server, and may hold a password.
const UPKEEP: &str = "ACL ASKING AUTH CLIENT CLUSTER COMMAND CONFIG HELLO INFO MIGRATE PING QUIT \
    READONLY READWRITE REPLCONF RESET ROLE SELECT SENTINEL";
/// After one of these, the server no longer answers each command with one reply.
const STREAMING: &str = "MONITOR PSYNC SYNC";

/// A client can send any text in place of a command, so an unknown one keeps nothing of its own.
static OTHER: Command = Command { name: "(other)", role: Role::Other, ..Command::PLAIN };

static COMMANDS: LazyLock<HashMap<&[u8], Command>> = LazyLock::new(|| {
    let plain = Command::PLAIN;
    let keyed = Command { keys: Keys::First, ..plain };
    let groups = [
        (SINGLE_KEY, keyed),
        (COUNTING, Command { answers_count: true, ..keyed }),
        (MANY_KEYS, Command { keys: Keys::All, answers_count: true, ..plain }),
        (WITH_RANGE, Command { quantities: &["start", "stop"], has_options: true, ..keyed }),
        (WITH_COUNT, Command { quantities: &["count"], ..keyed }),
        (WITH_OFFSET, Command { quantities: &["offset"], ..keyed }),
        (WITH_OPTIONS, Command { has_options: true, ..keyed }),
        (KEYLESS_WITH_OPTIONS, Command { has_options: true, ..plain }),
        (KEYLESS, plain),
        (SUBSCRIPTIONS, Command { role: Role::Subscription, keys: Keys::All, ..plain }),
        (UPKEEP, Command { role: Role::Upkeep, ..plain }),
        (STREAMING, Command { role: Role::Streaming, ..plain }),
    ];
    let commands = groups.into_iter().flat_map(|(names, command)| {
        names.split_whitespace().map(move |name| (name.as_bytes(), Command { name, ..command }))
    });
    commands.collect()
});

#[derive(Clone, Copy, Debug)]
pub(super) struct Command {
    pub(super) name: &'static str,
    pub(super) role: Role,
    pub(super) keys: Keys,
    /// The names of the arguments after the key that are offsets or counts.
    pub(super) quantities: &'static [&'static str],
    /// Whether it may have `COUNT count` or `LIMIT offset count`.
    pub(super) has_options: bool,
    /// Whether an integer in its reply is a count, and not a stored value.
    pub(super) answers_count: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Work,
    Subscription,
    Upkeep,
    Streaming,
    Other,
}

/// Which arguments are keys.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Keys {
    None,
    First,
    All,
}

impl Command {
    const PLAIN: Self = Self {
        name: "",
        role: Role::Work,
        keys: Keys::None,
        quantities: &[],
        has_options: false,
        answers_count: false,
    };

    /// The command that `word` names, in any case.
    pub(super) fn named(word: &[u8]) -> &'static Self {
        let found = COMMANDS.get(word).or_else(|| COMMANDS.get(&*word.to_ascii_uppercase()));
        found.unwrap_or(&OTHER)
    }
}
