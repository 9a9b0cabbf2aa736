package mutlog

import (
	"context"
	"errors"
	"fmt"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/store"
)

// A state is the content of a dict or a list: a manifest, and the records since.
type state interface {
	apply(m mutation) error
	// fold writes the chunks that a manifest of the state needs, and returns the manifest. With compact it may
	// rewrite older chunks too.
	fold(ctx context.Context, tx *store.Tx, base *Base, compact bool) (store.Entry, error)
	base() *Base
	// needsFold reports whether applying the records so far has read much of the content.
	needsFold() bool
}

// A Base says what a dict or list was derived from.
type Base struct {
	Name     string        `msgpack:"name"`
	Version  store.Version `msgpack:"version"`
	Revision int64         `msgpack:"revision"`
}

// A journal is what dicts and lists have in common.
type journal[S state] struct {
	name   string
	kind   store.Kind
	decode func(*store.Object) (S, error) // reads the manifest

	// In a transaction the state is loaded when it is first needed, and again when
	// mark shows that it is outdated.
	tx     *store.Tx // nil if the journal only reads
	mark   uint64
	object *store.Object // nil until the state is loaded
	state  S
}

const (
	// foldEvery is about the most records that opening reads.
	foldEvery = 2048
	// foldBytes makes large records fold sooner.
	foldBytes = 1 << 20
)

func (j *journal[S]) open(from store.Reader) error {
	if tx, ok := from.(*store.Tx); ok {
		_, _, err := tx.Mark(j.name, j.kind)
		j.tx = tx
		return err
	}
	o, err := from.Object(j.name, j.kind)
	if err != nil {
		return err
	}
	return j.load(o)
}

func (j *journal[S]) load(o *store.Object) error {
	s, err := j.decode(o)
	for i := 0; err == nil && i < len(o.Log()); i++ {
		var m mutation
		if m, err = decodeMutation(o.Log()[i].Data); err == nil {
			err = s.apply(m)
		}
	}
	if err != nil {
		return damaged(o, "its manifest or a record", err)
	}
	j.object, j.state = o, s
	return nil
}

// damaged turns errMalformed into store.ErrDamaged, and returns any other error as it is.
func damaged(o *store.Object, what string, err error) error {
	if errors.Is(err, errMalformed) {
		return o.Damaged("%s cannot be decoded", what)
	}
	return err
}

func (j *journal[S]) value(data []byte) (any, error) {
	v, err := decodeValue(data)
	if err != nil {
		return nil, damaged(j.object, "a value", err)
	}
	return v, nil
}

// read returns the state. In a transaction this counts as a read, so the commit conflicts if the object changes.
func (j *journal[S]) read() (S, error) {
	if j.tx == nil {
		return j.state, j.object.Read(func() error { return nil }) // it must still be open
	}
	if _, err := j.tx.Exists(j.name); err != nil {
		return j.state, err
	}
	return j.peek()
}

// peek returns the state within a transaction, without counting as a read.
func (j *journal[S]) peek() (S, error) {
	_, mark, err := j.tx.Mark(j.name, j.kind)
	if err == nil && (j.object == nil || mark != j.mark) {
		var o *store.Object
		if o, err = j.tx.Peek(j.name, j.kind); err == nil {
			err = j.load(o)
		}
		j.mark = mark
		if err != nil {
			j.object = nil
		}
	}
	return j.state, err
}

// current returns the object with all its records.
func (j *journal[S]) current() (*store.Object, error) {
	if j.tx == nil {
		return j.object, nil
	}
	return j.tx.Object(j.name, j.kind)
}

func (j *journal[S]) String() string { return describe(j.kind, j.name) }

func (j *journal[S]) writable() error {
	if j.tx == nil {
		return errs.New(store.ErrReadOnly, "%s can be changed only if it is opened from a transaction", j)
	}
	return nil
}

// write records a mutation that is known to be valid. If the state is loaded, the mutation is applied to it first.
// A mutation that meets damage is then refused, instead of making every later opening fail.
func (j *journal[S]) write(m mutation) error {
	loaded := j.object != nil
	err := j.foldIfAtLeast(foldEvery)
	if err == nil && loaded && j.object == nil {
		_, err = j.peek()
	}
	if err != nil {
		return err
	}
	_, before, err := j.tx.Mark(j.name, j.kind)
	if loaded = j.object != nil && j.mark == before; err == nil && loaded {
		err = j.state.apply(m)
	}
	if err != nil {
		return err
	}
	data := m.encode()
	if err := j.tx.Append(j.name, j.kind, store.Entry{Data: data}); err != nil {
		j.object = nil
		return err
	}
	if loaded {
		_, j.mark, _ = j.tx.Mark(j.name, j.kind)
	}
	if loaded && j.state.needsFold() {
		_ = j.foldIfAtLeast(0) // the record is valid even if the fold fails
	} else if records := 1 + foldBytes/len(data); records < foldEvery {
		_ = j.foldIfAtLeast(records)
	}
	return nil
}

// foldIfAtLeast folds if at least the given number of records follow the manifest.
func (j *journal[S]) foldIfAtLeast(records int) error {
	due, err := j.tx.ShouldFold(j.name, j.kind, records)
	if err != nil || !due {
		return err
	}
	s, err := j.peek()
	if err != nil {
		return err
	}
	manifest, err := s.fold(context.Background(), j.tx, s.base(), true)
	if err != nil {
		return err
	}
	j.object = nil
	return j.tx.Fold(j.name, j.kind, manifest)
}

// create stores the manifest that write returns as revision 0, and opens that.
func (j *journal[S]) create(tx *store.Tx, write func() (store.Entry, error)) error {
	exists, err := tx.Exists(j.name)
	var manifest store.Entry
	if err == nil && !exists { // otherwise Create reports the error
		manifest, err = write()
	}
	if err == nil {
		err = tx.Create(j.name, j.kind, manifest)
	}
	j.tx = tx
	return err
}

// derive creates revision 0 from another journal's state. It lists the same chunks, which never change.
func (j *journal[S]) derive(ctx context.Context, tx *store.Tx, from *journal[S]) error {
	revision, err := from.revision()
	if err != nil {
		return err
	}
	s, err := from.read()
	if err == nil {
		err = tx.Borrow(from.object)
	}
	if err != nil {
		return err
	}
	base := &Base{Name: from.name, Version: from.object.Version(), Revision: revision}
	return j.create(tx, func() (store.Entry, error) { return s.fold(ctx, tx, base, false) })
}

func (j *journal[S]) revision() (int64, error) {
	if j.tx == nil {
		return int64(j.object.Seq()), nil
	}
	if _, err := j.tx.Exists(j.name); err != nil {
		return 0, err
	}
	seq, _, err := j.tx.Mark(j.name, j.kind)
	return int64(seq), err
}

func (j *journal[S]) changed() (bool, error) {
	revision, err := j.revision()
	return revision > 0, err
}

func (j *journal[S]) base() (*Base, error) {
	s, err := j.read()
	if err != nil || s.base() == nil {
		return nil, err
	}
	return new(*s.base()), nil
}

func (j *journal[S]) checkRevision(revision int64) error {
	if revision < 0 {
		return notFound("%s has no revision %d: revisions count from 0", j, revision)
	}
	return nil
}

func (j *journal[S]) reproduce(revision int64) (journal[S], error) {
	old := journal[S]{name: j.name, kind: j.kind, decode: j.decode}
	if err := j.checkRevision(revision); err != nil {
		return old, err
	}
	o, err := j.current()
	if err == nil {
		o, err = o.At(uint64(revision))
	}
	if err == nil {
		err = old.load(o)
	}
	return old, err
}

func (j *journal[S]) rollback(revision int64) error {
	if err := errors.Join(j.writable(), j.checkRevision(revision)); err != nil {
		return err
	}
	if err := j.foldIfAtLeast(foldEvery); err != nil {
		return err
	}
	return j.tx.Restore(j.name, j.kind, uint64(revision))
}

func describe(kind store.Kind, name string) string { return fmt.Sprintf("%s %q", kind, name) }
