package sidelock

import (
	"encoding/binary"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// The framing is that of containerd's ttrpc, as in its PROTOCOL.md.
const (
	headerSize  = 10
	dataSizeMax = 4 << 20

	typeRequest  = 1
	typeResponse = 2
	typeData     = 3

	flagRemoteClosed = 1
	flagNoData       = 4

	// A connection's one stream of events, be it a session or a watch, has this id.
	eventStream = 1
)

// These are gRPC's status codes.
const (
	codeCancelled          = 1
	codeInvalidArgument    = 3
	codeNotFound           = 5
	codeFailedPrecondition = 9
	codeAborted            = 10
	codeUnavailable        = 14
)

var errMalformed = errors.New("the sidecar's answer is malformed; check that the socket is sidelockd's")

type frameKind int

const (
	frameIncomplete frameKind = iota
	frameUnknown
	frameEvent
	frameAnswer // ends its stream
)

type frame struct {
	kind    frameKind
	stream  uint32
	code    uint64
	message string
	payload []byte // points into the input
}

// refusal is the error for an answer whose code is not 0.
func (f frame) refusal() error {
	kind := ErrUnavailable
	switch f.code {
	case codeInvalidArgument:
		kind = ErrInvalid
	case codeFailedPrecondition:
		kind = ErrNotHeld
	case codeAborted:
		return &LostError{Message: f.message}
	}
	if f.message == "" {
		return fmt.Errorf("%w: the sidecar refused the call with code %d", kind, f.code)
	}
	return failure(kind, f.message)
}

// appendRequest needs a request whose strings are valid UTF-8.
func appendRequest(out []byte, stream uint32, method string, request proto.Message) []byte {
	start := len(out)
	out = append(out, make([]byte, headerSize)...)
	out = protowire.AppendString(protowire.AppendTag(out, 1, protowire.BytesType), "sidelock.v1.Locks")
	out = protowire.AppendString(protowire.AppendTag(out, 2, protowire.BytesType), method)
	out = protowire.AppendTag(out, 3, protowire.BytesType)
	out = protowire.AppendVarint(out, uint64(proto.Size(request)))
	out, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(out, request)
	if err != nil {
		panic(err)
	}
	binary.BigEndian.PutUint32(out[start:], uint32(len(out)-start-headerSize))
	binary.BigEndian.PutUint32(out[start+4:], stream)
	out[start+8] = typeRequest
	if stream == eventStream {
		out[start+9] = flagRemoteClosed
	}
	return out
}

// cutFrame returns the first frame, and the input that follows it.
func cutFrame(in []byte) (f frame, rest []byte, err error) {
	if len(in) < headerSize {
		return f, in, nil
	}
	size := binary.BigEndian.Uint32(in)
	if size > dataSizeMax {
		return f, nil, errMalformed
	}
	end := headerSize + int(size)
	if len(in) < end {
		return f, in, nil
	}
	f = frame{kind: frameUnknown, stream: binary.BigEndian.Uint32(in[4:])}
	switch kind, flags := in[8], in[9]; {
	case kind == typeResponse:
		f.kind = frameAnswer
		err = f.readEnvelope(in[headerSize:end])
	case kind == typeData && flags&flagNoData == 0:
		f.kind, f.payload = frameEvent, in[headerSize:end]
	case kind == typeData && flags&flagRemoteClosed != 0:
		f.kind = frameAnswer
	}
	return f, in[end:], err
}

func (f *frame) readEnvelope(data []byte) error {
	status, payload, err := firstTwoFields(data, protowire.BytesType)
	if err != nil {
		return err
	}
	code, message, err := firstTwoFields(status, protowire.VarintType)
	f.code, _ = protowire.ConsumeVarint(code)
	f.message, f.payload = string(message), payload
	return err
}

// firstTwoFields reads either of ttrpc's Response and Status, whose second fields are bytes.
func firstTwoFields(data []byte, typeOfFirst protowire.Type) (first, second []byte, err error) {
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 || number == 1 && kind != typeOfFirst || number == 2 && kind != protowire.BytesType {
			return nil, nil, errMalformed
		}
		_, _, tagSize := protowire.ConsumeTag(data)
		value := data[tagSize:size]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		switch number {
		case 1:
			first = value
		case 2:
			second = value
		}
		data = data[size:]
	}
	return first, second, nil
}
