package store

import (
	"reflect"
	"runtime"
	"sync"
	"time"
	"weak"
)

// sharedLife is how long an object's shared values outlive their last use, so that a caller who closes one version
// and then opens the next finds them again.
const sharedLife = 10 * time.Second

// Shared returns the T that all open versions of an object have in common, which starts as zero. A kind keeps there
// what it has computed from chunks, so that a new version costs only what has changed. Versions differ, so the kind
// must compare the chunks before it uses such a result, and must guard the T against concurrent use.
func Shared[T any](o *Object) *T {
	values := &o.sharedValues().byType
	v, ok := values.Load(reflect.TypeFor[T]())
	if !ok {
		v, _ = values.LoadOrStore(reflect.TypeFor[T](), new(T))
	}
	return v.(*T) //nolint:forcetypeassert // the key is the type
}

// sharedValues has one object's values. They live while an Object or the timer refers to them.
type sharedValues struct {
	byType sync.Map
	timer  *time.Timer
}

// sharedIndex finds the shared values by the object's number.
type sharedIndex struct {
	mu       sync.Mutex
	byObject map[uint64]weak.Pointer[sharedValues]
}

func (o *Object) sharedValues() *sharedValues {
	o.sharing.Do(func() {
		// An object that is not in the file yet has no number, and a salvage must read everything for itself.
		if o.history.object == 0 || o.rebuilt != nil {
			o.shared = new(sharedValues)
		} else {
			o.shared = o.snap.db.shared.find(o.history.object)
		}
	})
	return o.shared
}

func (x *sharedIndex) find(object uint64) *sharedValues {
	x.mu.Lock()
	defer x.mu.Unlock()
	if found := x.byObject[object].Value(); found != nil {
		found.timer.Reset(sharedLife)
		return found
	}
	made := new(sharedValues)
	made.timer = time.AfterFunc(sharedLife, func() { runtime.KeepAlive(made) })
	if x.byObject == nil {
		x.byObject = map[uint64]weak.Pointer[sharedValues]{}
	}
	x.byObject[object] = weak.Make(made)
	runtime.AddCleanup(made, x.forget, object)
	return made
}

// forget drops an object whose values have been collected, unless it has got new ones since.
func (x *sharedIndex) forget(object uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.byObject[object].Value() == nil {
		delete(x.byObject, object)
	}
}
