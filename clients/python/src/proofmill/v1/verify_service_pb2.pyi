from proofmill.v1 import statement_pb2 as _statement_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ExpectedStatement(_message.Message):
    __slots__ = ("circuit", "public_values", "system", "params", "context", "verifier_hash")
    class ParamsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    CIRCUIT_FIELD_NUMBER: _ClassVar[int]
    PUBLIC_VALUES_FIELD_NUMBER: _ClassVar[int]
    SYSTEM_FIELD_NUMBER: _ClassVar[int]
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    VERIFIER_HASH_FIELD_NUMBER: _ClassVar[int]
    circuit: str
    public_values: _containers.RepeatedScalarFieldContainer[str]
    system: str
    params: _containers.ScalarMap[str, str]
    context: bytes
    verifier_hash: str
    def __init__(self, circuit: _Optional[str] = ..., public_values: _Optional[_Iterable[str]] = ..., system: _Optional[str] = ..., params: _Optional[_Mapping[str, str]] = ..., context: _Optional[bytes] = ..., verifier_hash: _Optional[str] = ...) -> None: ...

class VerifyRequest(_message.Message):
    __slots__ = ("proof", "job_id", "snarkjs", "statement", "any_statement", "min_security_bits")
    PROOF_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    SNARKJS_FIELD_NUMBER: _ClassVar[int]
    STATEMENT_FIELD_NUMBER: _ClassVar[int]
    ANY_STATEMENT_FIELD_NUMBER: _ClassVar[int]
    MIN_SECURITY_BITS_FIELD_NUMBER: _ClassVar[int]
    proof: bytes
    job_id: str
    snarkjs: _statement_pb2.SnarkjsProof
    statement: ExpectedStatement
    any_statement: bool
    min_security_bits: int
    def __init__(self, proof: _Optional[bytes] = ..., job_id: _Optional[str] = ..., snarkjs: _Optional[_Union[_statement_pb2.SnarkjsProof, _Mapping]] = ..., statement: _Optional[_Union[ExpectedStatement, _Mapping]] = ..., any_statement: _Optional[bool] = ..., min_security_bits: _Optional[int] = ...) -> None: ...

class VerifyResponse(_message.Message):
    __slots__ = ("valid", "reason", "statement")
    VALID_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    STATEMENT_FIELD_NUMBER: _ClassVar[int]
    valid: bool
    reason: _statement_pb2.Reason
    statement: _statement_pb2.Statement
    def __init__(self, valid: _Optional[bool] = ..., reason: _Optional[_Union[_statement_pb2.Reason, _Mapping]] = ..., statement: _Optional[_Union[_statement_pb2.Statement, _Mapping]] = ...) -> None: ...

class BatchVerifyRequest(_message.Message):
    __slots__ = ("requests",)
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    requests: _containers.RepeatedCompositeFieldContainer[VerifyRequest]
    def __init__(self, requests: _Optional[_Iterable[_Union[VerifyRequest, _Mapping]]] = ...) -> None: ...

class BatchVerifyResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[VerifyResult]
    def __init__(self, results: _Optional[_Iterable[_Union[VerifyResult, _Mapping]]] = ...) -> None: ...

class VerifyResult(_message.Message):
    __slots__ = ("response", "error")
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    response: VerifyResponse
    error: _statement_pb2.Reason
    def __init__(self, response: _Optional[_Union[VerifyResponse, _Mapping]] = ..., error: _Optional[_Union[_statement_pb2.Reason, _Mapping]] = ...) -> None: ...
