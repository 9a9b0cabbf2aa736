package wire

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/ladle/ladle/internal/base/errs"
)

// Upgrade is the protocol that an HTTP request for FramesPath switches to.
const (
	Upgrade    = "ladle/1"
	FramesPath = "/v1/frames"
)

// A FrameType is the first byte of a frame.
type FrameType byte

// The frames. A call is a Request, and then any others until its Reply or Failure.
const (
	Request  FrameType = 'Q' // a route, its CallOptions and its arguments
	Reply    FrameType = 'R'
	Failure  FrameType = 'E' // an Error. From a client it ends a part that could not be read.
	Want     FrameType = 'W' // the name of a part, which the client then sends as Data up to an empty one
	Data     FrameType = 'D' // no message, and some bytes of a part or of the output
	Progress FrameType = 'P' // a Step
)

// HeaderBytes is the size of a Header, and Alignment that of the arrays after a message.
const (
	HeaderBytes = 16
	Alignment   = 64
)

// A Header comes before a message and the bytes outside that.
type Header struct {
	Type FrameType
	// Region, unless zero, is the shared memory in which a reply's arrays lie. Its descriptor comes with the
	// first reply that uses it.
	Region           uint16
	Message, Outside int64
}

// Append appends the encoded header.
func (h Header) Append(dst []byte) []byte {
	le := binary.LittleEndian
	return le.AppendUint64(le.AppendUint32(le.AppendUint16(append(dst, byte(h.Type), 0), h.Region), uint32(h.Message)), uint64(h.Outside))
}

// ReadHeader reads the header of the next frame.
func ReadHeader(r io.Reader) (Header, error) {
	var b [HeaderBytes]byte
	_, err := io.ReadFull(r, b[:])
	le := binary.LittleEndian
	return Header{FrameType(b[0]), le.Uint16(b[2:]), int64(le.Uint32(b[4:])), int64(min(le.Uint64(b[8:]), 1<<62))}, err
}

// CallOptions go with a request. The package comment says what each means.
type CallOptions struct {
	RetryKey     string   `json:"retry_key,omitempty"`
	Transaction  uint64   `json:"transaction,omitempty"`
	Progress     bool     `json:"progress,omitempty"`
	Resent       bool     `json:"resent,omitempty"`
	FormerIDs    []int64  `json:"former_ids,omitempty"`
	More         bool     `json:"more,omitempty"`
	CloseOnError bool     `json:"close_on_error,omitempty"`
	Silent       bool     `json:"silent,omitempty"`
	Verbatim     bool     `json:"verbatim,omitempty"`
	Share        bool     `json:"share,omitempty"`
	Release      []uint16 `json:"release,omitempty"`
	Forget       []uint16 `json:"forget,omitempty"`
	ShareFrom    int64    `json:"share_from,omitempty"`
}

// An Error is a failure as it is sent. Reason, which may be empty, is a finer code.
type Error struct {
	Code    string `json:"code"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message"`
	// Options lists the options that Message names, by their keys in a request.
	Options []errs.Option `json:"options,omitempty"`
}

// A Step says how far a phase of a long call has come.
type Step struct {
	Phase       string
	Done, Total int64
}

// An Outside gathers the arrays that follow a message.
type Outside struct {
	Parts [][]byte
	Size  int64
}

var padding [Alignment]byte

// Place adds an array, and returns its offset. It serves as Encoder.Place.
func (o *Outside) Place(data []byte) int64 {
	if gap := -o.Size & (Alignment - 1); gap > 0 {
		o.Parts = append(o.Parts, padding[:gap])
		o.Size += gap
	}
	o.Parts = append(o.Parts, data)
	o.Size += int64(len(data))
	return o.Size - int64(len(data))
}

// Size is the total length of some parts.
func Size(parts [][]byte) (n int64) {
	for _, part := range parts {
		n += int64(len(part))
	}
	return n
}

// Frame returns the parts of a frame. A small one is a single part.
func Frame(h Header, message, outside [][]byte) [][]byte {
	h.Message, h.Outside = Size(message), Size(outside)
	rest := slices.Concat(message, outside)
	if h.Message+h.Outside > 4<<10 {
		return append([][]byte{h.Append(nil)}, rest...)
	}
	whole := h.Append(make([]byte, 0, HeaderBytes+h.Message+h.Outside))
	for _, part := range rest {
		whole = append(whole, part...)
	}
	return [][]byte{whole}
}
