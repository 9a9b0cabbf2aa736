package store

import (
	"errors"
	"reflect"

	bolt "go.etcd.io/bbolt"
)

var errBoltVersion = errors.New("this build has a version of bbolt that Ladle cannot write with")

// A freelist is bbolt's list of free pages, in memory. bbolt keeps it in a private field, and its types are internal,
// so it is reached by reflection. It may be used only within a write transaction.
type freelist struct {
	freelistCounts
	ids  reflect.Value // the pages that bbolt may allocate, in order
	init reflect.Value // the method that replaces them
}

type freelistCounts interface {
	FreeCount() int
	// PendingCount counts the pages that were freed, and that a transaction may still read.
	PendingCount() int
}

// freelistOf returns the list of a database that is open for writing.
func freelistOf(b *bolt.DB) (freelist, error) {
	field := reflect.ValueOf(b).Elem().FieldByName("freelist")
	if field.Kind() != reflect.Interface || field.IsNil() {
		return freelist{}, errBoltVersion
	}
	list := reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem().Elem()
	counts, ok := list.Interface().(freelistCounts)
	f := freelist{counts, list.Elem().FieldByName("ids"), list.MethodByName("Init")}
	if !ok || f.ids.Kind() != reflect.Slice || !f.init.IsValid() {
		return freelist{}, errBoltVersion
	}
	return f, nil
}

// runs yields the pages that bbolt may allocate, in order.
func (f freelist) runs(yield func(pageRun) bool) {
	for i, n := 0, f.ids.Len(); i < n; {
		run := pageRun{first: f.ids.Index(i).Uint()}
		for ; i < n && f.ids.Index(i).Uint() == run.end(); i++ {
			run.length++
		}
		if !yield(run) {
			return
		}
	}
}

// set replaces the pages that bbolt may allocate. If the next commit fails, bbolt reads the old ones from the file.
func (f freelist) set(runs []pageRun) {
	n := 0
	for _, run := range runs {
		n += int(run.length)
	}
	ids := reflect.MakeSlice(f.ids.Type(), n, n)
	i := 0
	for _, run := range runs {
		for id := run.first; id < run.end(); id++ {
			ids.Index(i).SetUint(id)
			i++
		}
	}
	f.init.Call([]reflect.Value{ids})
}
