package store

import (
	"bytes"
	"errors"
	"slices"

	"github.com/ladle/ladle/internal/engine/pack"
)

// The rows that every commit writes or reads have codecs that avoid reflection. Each must agree with the row's
// struct tags.

// errSlowPath stops a rowReader at a key that it does not handle. pack.Unmarshal then reads the row.
var errSlowPath = errors.New("the row needs the general decoder")

type rowAppender interface{ appendTo(dst []byte) []byte }

// A rowReader reports false, and changes nothing, unless it has read the whole row.
type rowReader interface{ read(body []byte) bool }

func (r catalogRow) appendTo(dst []byte) []byte {
	dst, m := pack.StartMap(dst)
	dst = pack.AppendUint(m.Key(dst, "v"), uint64(r.Since))
	if r.Object != 0 {
		dst = pack.AppendUint(m.Key(dst, "o"), r.Object)
	}
	if r.Kind != "" {
		dst = pack.AppendString(m.Key(dst, "k"), string(r.Kind))
	}
	if r.Seq != 0 {
		dst = pack.AppendUint(m.Key(dst, "s"), r.Seq)
	}
	if r.Discarded {
		dst = append(m.Key(dst, "g"), 0xc3)
	}
	if r.Expired {
		dst = append(m.Key(dst, "x"), 0xc3)
	}
	return dst
}

func (r *catalogRow) read(body []byte) bool {
	var row catalogRow
	in := pack.NewReader(body)
	for range in.Map() {
		switch string(in.Bytes()) {
		case "v":
			row.Since = Version(in.Uint())
		case "o":
			row.Object = in.Uint()
		case "k":
			row.Kind = Kind(in.Bytes())
		case "s":
			row.Seq = in.Uint()
		default:
			in.Fail(errSlowPath)
		}
	}
	if in.End() != nil {
		return false
	}
	*r = row
	return true
}

func (r logRow) appendTo(dst []byte) []byte {
	size := 0
	for _, env := range r.Records {
		size += len(env.Data) + 8
	}
	dst, m := pack.StartMap(slices.Grow(dst, size))
	dst = pack.AppendUint(m.Key(dst, "v"), uint64(r.Version))
	dst = pack.AppendUint(m.Key(dst, "p"), r.Parent)
	if len(r.Records) > 0 {
		dst = pack.AppendArray(m.Key(dst, "r"), len(r.Records))
	}
	for _, env := range r.Records {
		dst = env.appendTo(dst)
	}
	return dst
}

func (r *logRow) read(body []byte) bool {
	var row logRow
	in := pack.NewReader(bytes.Clone(body)) // the records' data are parts of it
	for range in.Map() {
		switch string(in.Bytes()) {
		case "v":
			row.Version = Version(in.Uint())
		case "p":
			row.Parent = in.Uint()
		case "r":
			if row.Records != nil { // the key is repeated
				in.Fail(errSlowPath)
			}
			row.Records = make([]envelope, in.Array())
			for i := range row.Records {
				row.Records[i].readFrom(&in)
			}
		default:
			in.Fail(errSlowPath)
		}
	}
	if in.End() != nil {
		return false
	}
	*r = row
	return true
}

func (env envelope) appendTo(dst []byte) []byte {
	dst, m := pack.StartMap(dst)
	if len(env.Data) > 0 {
		dst = pack.AppendBytes(m.Key(dst, "d"), env.Data)
	}
	if len(env.Chunks) > 0 {
		dst = pack.AppendArray(m.Key(dst, "c"), len(env.Chunks))
	}
	for _, n := range env.Chunks {
		dst = pack.AppendUint(dst, n)
	}
	return dst
}

func (env *envelope) readFrom(in *pack.Reader) {
	for range in.Map() {
		switch string(in.Bytes()) {
		case "d":
			env.Data = in.Bytes()
		case "c":
			env.Chunks = make([]uint64, in.Array())
			for i := range env.Chunks {
				env.Chunks[i] = in.Uint()
			}
		default:
			in.Fail(errSlowPath)
		}
	}
}

func (r versionRow) appendTo(dst []byte) []byte {
	dst, m := pack.StartMap(dst)
	dst = pack.AppendInt(m.Key(dst, "t"), r.Time)
	dst = pack.AppendUint(m.Key(dst, "n"), r.Live)
	if r.Message != "" {
		dst = pack.AppendString(m.Key(dst, "m"), r.Message)
	}
	if len(r.Changes) > 0 {
		dst = pack.AppendArray(m.Key(dst, "c"), len(r.Changes))
	}
	for _, c := range r.Changes {
		var change pack.Map
		dst, change = pack.StartMap(dst)
		dst = pack.AppendString(change.Key(dst, "n"), c.Name)
		dst = pack.AppendString(change.Key(dst, "k"), string(c.Kind))
		dst = pack.AppendString(change.Key(dst, "a"), string(c.Action))
	}
	if r.Restores != nil {
		dst = pack.AppendUint(m.Key(dst, "r"), uint64(*r.Restores))
	}
	if r.From != 0 {
		dst = pack.AppendUint(m.Key(dst, "f"), uint64(r.From))
	}
	return dst
}
