# mypy: ignore-errors
from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
LEASE_STATE_HELD: LeaseState
LEASE_STATE_LOST: LeaseState
LEASE_STATE_UNSPECIFIED: LeaseState
LEASE_STATE_WAITING: LeaseState
LOSS_REASON_GONE: LossReason
LOSS_REASON_MAX_HOLD: LossReason
LOSS_REASON_REVOKED: LossReason
LOSS_REASON_UNCONFIRMED: LossReason
LOSS_REASON_UNSPECIFIED: LossReason
MODE_EXCLUSIVE: Mode
MODE_PERMITS: Mode
MODE_SHARED: Mode
MODE_UNSPECIFIED: Mode
POD_STATE_AWAITED: PodState
POD_STATE_GONE: PodState
POD_STATE_JOINING: PodState
POD_STATE_MEMBER: PodState
POD_STATE_UNSPECIFIED: PodState
REDIS_STATE_CONNECTING: RedisState
REDIS_STATE_READY: RedisState
REDIS_STATE_SETTLING: RedisState
REDIS_STATE_UNAVAILABLE: RedisState
REDIS_STATE_UNSPECIFIED: RedisState
RELEASE_RESULT_CANCELLED: ReleaseResult
RELEASE_RESULT_LOST: ReleaseResult
RELEASE_RESULT_NOT_HELD: ReleaseResult
RELEASE_RESULT_RELEASED: ReleaseResult
RELEASE_RESULT_UNSPECIFIED: ReleaseResult
SEVERITY_FAILURE: Severity
SEVERITY_OK: Severity
SEVERITY_UNSPECIFIED: Severity
SEVERITY_WARNING: Severity

class AcquireRequest(_message.Message):
    __slots__ = ["crash_delay", "lease_id", "max_hold", "min_hold", "mode", "names", "once", "owner", "permits", "resume", "session_id", "value", "wait"]
    CRASH_DELAY_FIELD_NUMBER: _ClassVar[int]
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    MAX_HOLD_FIELD_NUMBER: _ClassVar[int]
    MIN_HOLD_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    ONCE_FIELD_NUMBER: _ClassVar[int]
    OWNER_FIELD_NUMBER: _ClassVar[int]
    PERMITS_FIELD_NUMBER: _ClassVar[int]
    RESUME_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    crash_delay: _duration_pb2.Duration
    lease_id: int
    max_hold: _duration_pb2.Duration
    min_hold: _duration_pb2.Duration
    mode: Mode
    names: _containers.RepeatedScalarFieldContainer[str]
    once: _duration_pb2.Duration
    owner: str
    permits: int
    resume: Resume
    session_id: str
    value: str
    wait: _duration_pb2.Duration
    def __init__(self, session_id: _Optional[str] = ..., lease_id: _Optional[int] = ..., names: _Optional[_Iterable[str]] = ..., mode: _Optional[_Union[Mode, str]] = ..., permits: _Optional[int] = ..., wait: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., max_hold: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., min_hold: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., owner: _Optional[str] = ..., crash_delay: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., resume: _Optional[_Union[Resume, _Mapping]] = ..., value: _Optional[str] = ..., once: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class AcquireResponse(_message.Message):
    __slots__ = ["busy", "done", "lease"]
    BUSY_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    busy: Busy
    done: Done
    lease: Lease
    def __init__(self, lease: _Optional[_Union[Lease, _Mapping]] = ..., busy: _Optional[_Union[Busy, _Mapping]] = ..., done: _Optional[_Union[Done, _Mapping]] = ...) -> None: ...

class Busy(_message.Message):
    __slots__ = ["holder", "name", "remaining_ttl"]
    HOLDER_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    REMAINING_TTL_FIELD_NUMBER: _ClassVar[int]
    holder: str
    name: str
    remaining_ttl: _duration_pb2.Duration
    def __init__(self, name: _Optional[str] = ..., holder: _Optional[str] = ..., remaining_ttl: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class DeadlockStep(_message.Message):
    __slots__ = ["client", "holds", "identity", "owner", "waits_for"]
    CLIENT_FIELD_NUMBER: _ClassVar[int]
    HOLDS_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    OWNER_FIELD_NUMBER: _ClassVar[int]
    WAITS_FOR_FIELD_NUMBER: _ClassVar[int]
    client: str
    holds: str
    identity: str
    owner: str
    waits_for: str
    def __init__(self, identity: _Optional[str] = ..., client: _Optional[str] = ..., owner: _Optional[str] = ..., holds: _Optional[str] = ..., waits_for: _Optional[str] = ...) -> None: ...

class DiagnoseRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class DiagnoseResponse(_message.Message):
    __slots__ = ["findings"]
    FINDINGS_FIELD_NUMBER: _ClassVar[int]
    findings: _containers.RepeatedCompositeFieldContainer[Finding]
    def __init__(self, findings: _Optional[_Iterable[_Union[Finding, _Mapping]]] = ...) -> None: ...

class Done(_message.Message):
    __slots__ = ["age", "client", "holder", "name", "remaining"]
    AGE_FIELD_NUMBER: _ClassVar[int]
    CLIENT_FIELD_NUMBER: _ClassVar[int]
    HOLDER_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    REMAINING_FIELD_NUMBER: _ClassVar[int]
    age: _duration_pb2.Duration
    client: str
    holder: str
    name: str
    remaining: _duration_pb2.Duration
    def __init__(self, name: _Optional[str] = ..., holder: _Optional[str] = ..., client: _Optional[str] = ..., age: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., remaining: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class DowngradeRequest(_message.Message):
    __slots__ = ["lease_id", "session_id"]
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    lease_id: int
    session_id: str
    def __init__(self, session_id: _Optional[str] = ..., lease_id: _Optional[int] = ...) -> None: ...

class DowngradeResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Finding(_message.Message):
    __slots__ = ["detail", "remedy", "severity", "subject"]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    REMEDY_FIELD_NUMBER: _ClassVar[int]
    SEVERITY_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    detail: str
    remedy: str
    severity: Severity
    subject: str
    def __init__(self, subject: _Optional[str] = ..., severity: _Optional[_Union[Severity, str]] = ..., detail: _Optional[str] = ..., remedy: _Optional[str] = ...) -> None: ...

class Heartbeat(_message.Message):
    __slots__ = ["number", "validity"]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    VALIDITY_FIELD_NUMBER: _ClassVar[int]
    number: int
    validity: Validity
    def __init__(self, validity: _Optional[_Union[Validity, _Mapping]] = ..., number: _Optional[int] = ...) -> None: ...

class Held(_message.Message):
    __slots__ = ["lease", "session_id"]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    lease: Lease
    session_id: str
    def __init__(self, session_id: _Optional[str] = ..., lease: _Optional[_Union[Lease, _Mapping]] = ...) -> None: ...

class HoldRequest(_message.Message):
    __slots__ = ["client", "crash_delay", "max_hold", "min_hold", "mode", "names", "once", "permits", "value", "wait"]
    CLIENT_FIELD_NUMBER: _ClassVar[int]
    CRASH_DELAY_FIELD_NUMBER: _ClassVar[int]
    MAX_HOLD_FIELD_NUMBER: _ClassVar[int]
    MIN_HOLD_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    ONCE_FIELD_NUMBER: _ClassVar[int]
    PERMITS_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    client: str
    crash_delay: _duration_pb2.Duration
    max_hold: _duration_pb2.Duration
    min_hold: _duration_pb2.Duration
    mode: Mode
    names: _containers.RepeatedScalarFieldContainer[str]
    once: _duration_pb2.Duration
    permits: int
    value: str
    wait: _duration_pb2.Duration
    def __init__(self, names: _Optional[_Iterable[str]] = ..., mode: _Optional[_Union[Mode, str]] = ..., permits: _Optional[int] = ..., wait: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., max_hold: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., min_hold: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., crash_delay: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., client: _Optional[str] = ..., value: _Optional[str] = ..., once: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class HoldResponse(_message.Message):
    __slots__ = ["busy", "done", "heartbeat", "held", "lost"]
    BUSY_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_FIELD_NUMBER: _ClassVar[int]
    HELD_FIELD_NUMBER: _ClassVar[int]
    LOST_FIELD_NUMBER: _ClassVar[int]
    busy: Busy
    done: Done
    heartbeat: Heartbeat
    held: Held
    lost: Loss
    def __init__(self, held: _Optional[_Union[Held, _Mapping]] = ..., heartbeat: _Optional[_Union[Heartbeat, _Mapping]] = ..., lost: _Optional[_Union[Loss, _Mapping]] = ..., busy: _Optional[_Union[Busy, _Mapping]] = ..., done: _Optional[_Union[Done, _Mapping]] = ...) -> None: ...

class Holder(_message.Message):
    __slots__ = ["age", "client", "done", "gone", "hold_count", "identity", "remaining_ttl", "revoked", "token", "value"]
    AGE_FIELD_NUMBER: _ClassVar[int]
    CLIENT_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    GONE_FIELD_NUMBER: _ClassVar[int]
    HOLD_COUNT_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    REMAINING_TTL_FIELD_NUMBER: _ClassVar[int]
    REVOKED_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    age: _duration_pb2.Duration
    client: str
    done: bool
    gone: bool
    hold_count: int
    identity: str
    remaining_ttl: _duration_pb2.Duration
    revoked: bool
    token: int
    value: str
    def __init__(self, identity: _Optional[str] = ..., token: _Optional[int] = ..., hold_count: _Optional[int] = ..., age: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., remaining_ttl: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., revoked: bool = ..., gone: bool = ..., value: _Optional[str] = ..., client: _Optional[str] = ..., done: bool = ...) -> None: ...

class InspectRequest(_message.Message):
    __slots__ = ["name"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class InspectResponse(_message.Message):
    __slots__ = ["lock"]
    LOCK_FIELD_NUMBER: _ClassVar[int]
    lock: Lock
    def __init__(self, lock: _Optional[_Union[Lock, _Mapping]] = ...) -> None: ...

class Lease(_message.Message):
    __slots__ = ["after_heartbeat", "asked_at_boottime_nanos", "hand_over_time", "hold_count", "lease_id", "limit", "receipt", "token", "validity"]
    AFTER_HEARTBEAT_FIELD_NUMBER: _ClassVar[int]
    ASKED_AT_BOOTTIME_NANOS_FIELD_NUMBER: _ClassVar[int]
    HAND_OVER_TIME_FIELD_NUMBER: _ClassVar[int]
    HOLD_COUNT_FIELD_NUMBER: _ClassVar[int]
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    VALIDITY_FIELD_NUMBER: _ClassVar[int]
    after_heartbeat: int
    asked_at_boottime_nanos: int
    hand_over_time: _duration_pb2.Duration
    hold_count: int
    lease_id: int
    limit: Validity
    receipt: bytes
    token: int
    validity: Validity
    def __init__(self, lease_id: _Optional[int] = ..., token: _Optional[int] = ..., hold_count: _Optional[int] = ..., validity: _Optional[_Union[Validity, _Mapping]] = ..., limit: _Optional[_Union[Validity, _Mapping]] = ..., receipt: _Optional[bytes] = ..., after_heartbeat: _Optional[int] = ..., asked_at_boottime_nanos: _Optional[int] = ..., hand_over_time: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class LeaseStatus(_message.Message):
    __slots__ = ["age", "client", "hold_count", "mode", "names", "owner", "permits", "renewals", "state", "token", "valid_for", "value", "waiters"]
    AGE_FIELD_NUMBER: _ClassVar[int]
    CLIENT_FIELD_NUMBER: _ClassVar[int]
    HOLD_COUNT_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    OWNER_FIELD_NUMBER: _ClassVar[int]
    PERMITS_FIELD_NUMBER: _ClassVar[int]
    RENEWALS_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    VALID_FOR_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    WAITERS_FIELD_NUMBER: _ClassVar[int]
    age: _duration_pb2.Duration
    client: str
    hold_count: int
    mode: Mode
    names: _containers.RepeatedScalarFieldContainer[str]
    owner: str
    permits: int
    renewals: int
    state: LeaseState
    token: int
    valid_for: _duration_pb2.Duration
    value: str
    waiters: int
    def __init__(self, names: _Optional[_Iterable[str]] = ..., state: _Optional[_Union[LeaseState, str]] = ..., mode: _Optional[_Union[Mode, str]] = ..., permits: _Optional[int] = ..., owner: _Optional[str] = ..., client: _Optional[str] = ..., hold_count: _Optional[int] = ..., token: _Optional[int] = ..., age: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., valid_for: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., renewals: _Optional[int] = ..., waiters: _Optional[int] = ..., value: _Optional[str] = ...) -> None: ...

class ListRequest(_message.Message):
    __slots__ = ["page_size", "page_token", "prefix"]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    prefix: str
    def __init__(self, prefix: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListResponse(_message.Message):
    __slots__ = ["locks", "next_page_token"]
    LOCKS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    locks: _containers.RepeatedCompositeFieldContainer[Lock]
    next_page_token: str
    def __init__(self, locks: _Optional[_Iterable[_Union[Lock, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class Lock(_message.Message):
    __slots__ = ["deadlock", "foreign", "holder_count", "holders", "mode", "name", "permits", "waiting"]
    DEADLOCK_FIELD_NUMBER: _ClassVar[int]
    FOREIGN_FIELD_NUMBER: _ClassVar[int]
    HOLDERS_FIELD_NUMBER: _ClassVar[int]
    HOLDER_COUNT_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PERMITS_FIELD_NUMBER: _ClassVar[int]
    WAITING_FIELD_NUMBER: _ClassVar[int]
    deadlock: _containers.RepeatedCompositeFieldContainer[DeadlockStep]
    foreign: bool
    holder_count: int
    holders: _containers.RepeatedCompositeFieldContainer[Holder]
    mode: Mode
    name: str
    permits: int
    waiting: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., mode: _Optional[_Union[Mode, str]] = ..., permits: _Optional[int] = ..., holders: _Optional[_Iterable[_Union[Holder, _Mapping]]] = ..., holder_count: _Optional[int] = ..., waiting: _Optional[_Iterable[str]] = ..., foreign: bool = ..., deadlock: _Optional[_Iterable[_Union[DeadlockStep, _Mapping]]] = ...) -> None: ...

class Loss(_message.Message):
    __slots__ = ["ends_at_boottime_nanos", "grace", "lease_id", "message", "reason"]
    ENDS_AT_BOOTTIME_NANOS_FIELD_NUMBER: _ClassVar[int]
    GRACE_FIELD_NUMBER: _ClassVar[int]
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    ends_at_boottime_nanos: int
    grace: _duration_pb2.Duration
    lease_id: int
    message: str
    reason: LossReason
    def __init__(self, lease_id: _Optional[int] = ..., reason: _Optional[_Union[LossReason, str]] = ..., message: _Optional[str] = ..., grace: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., ends_at_boottime_nanos: _Optional[int] = ...) -> None: ...

class OpenSessionRequest(_message.Message):
    __slots__ = ["client", "takes_successors"]
    CLIENT_FIELD_NUMBER: _ClassVar[int]
    TAKES_SUCCESSORS_FIELD_NUMBER: _ClassVar[int]
    client: str
    takes_successors: bool
    def __init__(self, client: _Optional[str] = ..., takes_successors: bool = ...) -> None: ...

class OpenSessionResponse(_message.Message):
    __slots__ = ["heartbeat", "lost", "opened", "successor"]
    HEARTBEAT_FIELD_NUMBER: _ClassVar[int]
    LOST_FIELD_NUMBER: _ClassVar[int]
    OPENED_FIELD_NUMBER: _ClassVar[int]
    SUCCESSOR_FIELD_NUMBER: _ClassVar[int]
    heartbeat: Heartbeat
    lost: Loss
    opened: Session
    successor: Successor
    def __init__(self, opened: _Optional[_Union[Session, _Mapping]] = ..., heartbeat: _Optional[_Union[Heartbeat, _Mapping]] = ..., lost: _Optional[_Union[Loss, _Mapping]] = ..., successor: _Optional[_Union[Successor, _Mapping]] = ...) -> None: ...

class Pod(_message.Message):
    __slots__ = ["allow_eviction", "heard_ago", "identity", "is_old_version", "is_self", "redisson", "settle", "state", "trust_provider", "ttl", "version"]
    ALLOW_EVICTION_FIELD_NUMBER: _ClassVar[int]
    HEARD_AGO_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    IS_OLD_VERSION_FIELD_NUMBER: _ClassVar[int]
    IS_SELF_FIELD_NUMBER: _ClassVar[int]
    REDISSON_FIELD_NUMBER: _ClassVar[int]
    SETTLE_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    TRUST_PROVIDER_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    allow_eviction: bool
    heard_ago: _duration_pb2.Duration
    identity: str
    is_old_version: bool
    is_self: bool
    redisson: bool
    settle: _duration_pb2.Duration
    state: PodState
    trust_provider: bool
    ttl: _duration_pb2.Duration
    version: str
    def __init__(self, identity: _Optional[str] = ..., state: _Optional[_Union[PodState, str]] = ..., version: _Optional[str] = ..., ttl: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., settle: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., heard_ago: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., allow_eviction: bool = ..., trust_provider: bool = ..., redisson: bool = ..., is_self: bool = ..., is_old_version: bool = ...) -> None: ...

class PodsRequest(_message.Message):
    __slots__ = ["forget_old_version"]
    FORGET_OLD_VERSION_FIELD_NUMBER: _ClassVar[int]
    forget_old_version: bool
    def __init__(self, forget_old_version: bool = ...) -> None: ...

class PodsResponse(_message.Message):
    __slots__ = ["pod_count", "pods"]
    PODS_FIELD_NUMBER: _ClassVar[int]
    POD_COUNT_FIELD_NUMBER: _ClassVar[int]
    pod_count: int
    pods: _containers.RepeatedCompositeFieldContainer[Pod]
    def __init__(self, pods: _Optional[_Iterable[_Union[Pod, _Mapping]]] = ..., pod_count: _Optional[int] = ...) -> None: ...

class RedisStatus(_message.Message):
    __slots__ = ["address", "message", "servers", "settling_for", "state", "topology"]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    SERVERS_FIELD_NUMBER: _ClassVar[int]
    SETTLING_FOR_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    TOPOLOGY_FIELD_NUMBER: _ClassVar[int]
    address: str
    message: str
    servers: _containers.RepeatedCompositeFieldContainer[ServerStatus]
    settling_for: _duration_pb2.Duration
    state: RedisState
    topology: str
    def __init__(self, state: _Optional[_Union[RedisState, str]] = ..., message: _Optional[str] = ..., topology: _Optional[str] = ..., address: _Optional[str] = ..., settling_for: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., servers: _Optional[_Iterable[_Union[ServerStatus, _Mapping]]] = ...) -> None: ...

class ReleaseRequest(_message.Message):
    __slots__ = ["keep_closed", "lease_id", "never_received", "session_id", "succeeded", "successor"]
    KEEP_CLOSED_FIELD_NUMBER: _ClassVar[int]
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    NEVER_RECEIVED_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    SUCCEEDED_FIELD_NUMBER: _ClassVar[int]
    SUCCESSOR_FIELD_NUMBER: _ClassVar[int]
    keep_closed: bool
    lease_id: int
    never_received: bool
    session_id: str
    succeeded: bool
    successor: Successor
    def __init__(self, session_id: _Optional[str] = ..., lease_id: _Optional[int] = ..., never_received: bool = ..., succeeded: bool = ..., successor: _Optional[_Union[Successor, _Mapping]] = ..., keep_closed: bool = ...) -> None: ...

class ReleaseResponse(_message.Message):
    __slots__ = ["hold_count", "result"]
    HOLD_COUNT_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    hold_count: int
    result: ReleaseResult
    def __init__(self, result: _Optional[_Union[ReleaseResult, str]] = ..., hold_count: _Optional[int] = ...) -> None: ...

class Resume(_message.Message):
    __slots__ = ["held_until_boottime_nanos", "receipt", "token"]
    HELD_UNTIL_BOOTTIME_NANOS_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    held_until_boottime_nanos: int
    receipt: bytes
    token: int
    def __init__(self, token: _Optional[int] = ..., receipt: _Optional[bytes] = ..., held_until_boottime_nanos: _Optional[int] = ...) -> None: ...

class RevokeRequest(_message.Message):
    __slots__ = ["if_token", "name"]
    IF_TOKEN_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    if_token: int
    name: str
    def __init__(self, name: _Optional[str] = ..., if_token: _Optional[int] = ...) -> None: ...

class RevokeResponse(_message.Message):
    __slots__ = ["revoked"]
    REVOKED_FIELD_NUMBER: _ClassVar[int]
    revoked: int
    def __init__(self, revoked: _Optional[int] = ...) -> None: ...

class ServerStatus(_message.Message):
    __slots__ = ["address", "message", "state"]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    address: str
    message: str
    state: RedisState
    def __init__(self, address: _Optional[str] = ..., state: _Optional[_Union[RedisState, str]] = ..., message: _Optional[str] = ...) -> None: ...

class Session(_message.Message):
    __slots__ = ["api_level", "asked_at_boottime_nanos", "session_id", "ttl"]
    API_LEVEL_FIELD_NUMBER: _ClassVar[int]
    ASKED_AT_BOOTTIME_NANOS_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    api_level: int
    asked_at_boottime_nanos: int
    session_id: str
    ttl: _duration_pb2.Duration
    def __init__(self, session_id: _Optional[str] = ..., ttl: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., asked_at_boottime_nanos: _Optional[int] = ..., api_level: _Optional[int] = ...) -> None: ...

class StatusRequest(_message.Message):
    __slots__ = ["page_size", "page_token"]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class StatusResponse(_message.Message):
    __slots__ = ["held", "identity", "leases", "next_page_token", "redis", "sessions", "ttl", "version", "waiting"]
    HELD_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    LEASES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    REDIS_FIELD_NUMBER: _ClassVar[int]
    SESSIONS_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    WAITING_FIELD_NUMBER: _ClassVar[int]
    held: int
    identity: str
    leases: _containers.RepeatedCompositeFieldContainer[LeaseStatus]
    next_page_token: str
    redis: RedisStatus
    sessions: int
    ttl: _duration_pb2.Duration
    version: str
    waiting: int
    def __init__(self, identity: _Optional[str] = ..., version: _Optional[str] = ..., ttl: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., redis: _Optional[_Union[RedisStatus, _Mapping]] = ..., sessions: _Optional[int] = ..., held: _Optional[int] = ..., waiting: _Optional[int] = ..., leases: _Optional[_Iterable[_Union[LeaseStatus, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class Successor(_message.Message):
    __slots__ = ["after_lease_id", "lease_id", "owner", "token", "until_boottime_nanos"]
    AFTER_LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    OWNER_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    UNTIL_BOOTTIME_NANOS_FIELD_NUMBER: _ClassVar[int]
    after_lease_id: int
    lease_id: int
    owner: str
    token: int
    until_boottime_nanos: int
    def __init__(self, lease_id: _Optional[int] = ..., token: _Optional[int] = ..., after_lease_id: _Optional[int] = ..., until_boottime_nanos: _Optional[int] = ..., owner: _Optional[str] = ...) -> None: ...

class TopName(_message.Message):
    __slots__ = ["count", "doubt", "failed", "longest", "name", "ongoing", "total"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    DOUBT_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    LONGEST_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ONGOING_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    count: int
    doubt: _duration_pb2.Duration
    failed: int
    longest: _duration_pb2.Duration
    name: str
    ongoing: int
    total: _duration_pb2.Duration
    def __init__(self, name: _Optional[str] = ..., total: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., doubt: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., longest: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., count: _Optional[int] = ..., failed: _Optional[int] = ..., ongoing: _Optional[int] = ...) -> None: ...

class TopRequest(_message.Message):
    __slots__ = ["limit"]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    limit: int
    def __init__(self, limit: _Optional[int] = ...) -> None: ...

class TopResponse(_message.Message):
    __slots__ = ["held", "period", "waited"]
    HELD_FIELD_NUMBER: _ClassVar[int]
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    WAITED_FIELD_NUMBER: _ClassVar[int]
    held: _containers.RepeatedCompositeFieldContainer[TopName]
    period: _duration_pb2.Duration
    waited: _containers.RepeatedCompositeFieldContainer[TopName]
    def __init__(self, period: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., waited: _Optional[_Iterable[_Union[TopName, _Mapping]]] = ..., held: _Optional[_Iterable[_Union[TopName, _Mapping]]] = ...) -> None: ...

class Validity(_message.Message):
    __slots__ = ["grace", "held_for", "held_until_boottime_nanos"]
    GRACE_FIELD_NUMBER: _ClassVar[int]
    HELD_FOR_FIELD_NUMBER: _ClassVar[int]
    HELD_UNTIL_BOOTTIME_NANOS_FIELD_NUMBER: _ClassVar[int]
    grace: _duration_pb2.Duration
    held_for: _duration_pb2.Duration
    held_until_boottime_nanos: int
    def __init__(self, held_for: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., held_until_boottime_nanos: _Optional[int] = ..., grace: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class WatchRequest(_message.Message):
    __slots__ = ["name"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class WatchResponse(_message.Message):
    __slots__ = ["lock", "unavailable"]
    LOCK_FIELD_NUMBER: _ClassVar[int]
    UNAVAILABLE_FIELD_NUMBER: _ClassVar[int]
    lock: Lock
    unavailable: str
    def __init__(self, lock: _Optional[_Union[Lock, _Mapping]] = ..., unavailable: _Optional[str] = ...) -> None: ...

class Mode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class LossReason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class ReleaseResult(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class LeaseState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class RedisState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class PodState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Severity(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
