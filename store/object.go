package store

import (
	"bytes"
	"fmt"
	"strconv"
	"sync"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// A Kind says which package understands an object's entries.
type Kind string

// An Object is the stored form of one object at one version: a manifest and the
// records to apply to it. It never changes, is safe for concurrent use, and can
// be read until its snapshot or transaction ends.
type Object struct {
	snap    *Snapshot
	where   string // how errors name it
	seq     uint64
	content content
	history history
	// rebuilt is set only while a salvage verifies the object. It receives chunks' values, by id.
	rebuilt map[uint64][]byte

	sharing sync.Once
	shared  *sharedValues
}

func describe(name string, kind Kind) string { return string(kind) + " " + strconv.Quote(name) }

// String gives the object's kind and name, for messages.
func (o *Object) String() string { return o.where }

// Version is the version that the object was opened at. For one opened in a
// transaction it is the version that the transaction began at.
func (o *Object) Version() Version { return o.snap.version }

// Seq is 0 when an object is created, and rises by one with each record and each
// rollback. It is never reused, and folding does not change it.
func (o *Object) Seq() uint64 { return o.seq }

// Manifest is the object as it was created or last folded. The caller must not
// change it.
func (o *Object) Manifest() Entry { return o.content.manifest }

// Log is the records since Manifest, oldest first, without any that a rollback
// has undone. The caller must not change them.
func (o *Object) Log() []Entry { return o.content.log }

// Damaged returns an ErrDamaged that names the file and the object, for a kind
// that finds its entries inconsistent.
func (o *Object) Damaged(format string, args ...any) error {
	return asDamage(mapped.Inconsistent(fmt.Sprintf(format, args...)), o.snap.db.path, o.where)
}

// ReadChunk returns a verified copy of one of the object's chunks.
func (o *Object) ReadChunk(c Chunk) (data []byte, err error) {
	err = o.Read(func() error {
		v, err := o.locate(c)
		if err != nil {
			return err
		}
		view, err := v.bytes.View(0, c.size)
		data = bytes.Clone(view)
		return err
	})
	return data, err
}

// Map binds the array a to chunks, taken end to end, without reading them. Only the kinds of this module can make
// such an array.
func (o *Object) Map(a mapped.Binder, chunks []Chunk) error {
	sizes := make([]int64, len(chunks))
	for i, c := range chunks {
		sizes[i] = c.size
	}
	if err := a.Bind(sizes, arraySource{o, chunks}); err != nil {
		return o.Damaged("%v", err)
	}
	return nil
}

// An arraySource is the mapped.Source of one of an object's arrays.
type arraySource struct {
	object *Object
	chunks []Chunk
}

func (s arraySource) Locate(i int) (*mapped.Chunk, error) {
	v, err := s.object.locate(s.chunks[i])
	if err != nil {
		return nil, err
	}
	return v.bytes, nil
}

func (s arraySource) Headers(places []int) []uintptr {
	db := s.object.snap.db
	var unknown []Chunk
	db.mu.Lock()
	for _, i := range places {
		if c := s.chunks[i]; c.inPlace() && db.mappedChunks[c.id] == nil {
			unknown = append(unknown, c)
		}
	}
	db.mu.Unlock()
	return db.headers(unknown)
}

// Read runs fn, which may read the object's mapped arrays on this goroutine.
// Close waits for it, and a fault or panic in it is returned as ErrDamaged.
func (o *Object) Read(fn func() error) error { return o.snap.guard(o.where, fn) }

func (o *Object) locate(c Chunk) (*chunkValue, error) {
	if err := o.snap.db.owns(c); err != nil {
		return nil, err
	}
	if v := o.history.unsaved[c.id]; v != nil {
		return v, nil
	}
	return o.snap.db.locate(c)
}
