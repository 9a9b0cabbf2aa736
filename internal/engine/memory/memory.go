// Package memory refuses work that would not fit in what the process may use. Go
// cannot recover from an allocation that fails, so whatever takes memory in
// proportion to a request asks here first.
//
// Only Linux has such bounds. Nothing is set aside, so concurrent callers, and other
// processes of the same cgroup, can still exhaust the memory together.
package memory

import (
	"errors"
	"io"
	"math"
	"os"
	"reflect"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ladle/ladle/internal/base/errs"
)

// ErrShort is the class of every error of this package. It does not mean that the input is wrong.
var ErrShort = errors.New("there is not enough memory")

// small is the size below which an allocation is not checked.
const small = 4 << 20

// A bound is one limit on the process's memory.
type bound struct {
	bytes int64
	setBy string
	// mapped gives what counts against a limit on mappings. It is nil for a limit on pages in use.
	mapped func() int64
}

var bounds = sync.OnceValue(systemBounds)

// usable is the limit less an eighth, which is left for small allocations and for the runtime.
func (b bound) usable() int64 { return b.bytes - b.bytes/8 }

// room is how much more can be allocated.
func (b bound) room() int64 {
	used, idle := runtimeBytes()
	if b.mapped == nil {
		return b.usable() - used
	}
	// Go never unmaps its heap. Its idle memory lies in several holes and an array must fit in one, so only a third
	// of that counts. The eighth that is held back is taken of Go's share alone, since a file's map does not grow.
	free := b.bytes - b.mapped()
	return max(free-min(free+used+idle, b.bytes)/8, idle/3)
}

// runtimeBytes divides what Go has mapped into what it uses and what it could reuse.
func runtimeBytes() (used, idle int64) {
	s := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(s)
	idle = int64(s[1].Value.Uint64() + s[2].Value.Uint64())
	return int64(s[0].Value.Uint64()) - idle, idle
}

// Check returns ErrShort, as an errs.ErrInvalid, unless there is room for n more bytes.
func Check(n int64) error {
	if n < small {
		return nil
	}
	return check(n, bounds())
}

func check(n int64, bounds []bound) error {
	for _, b := range bounds {
		if n <= b.room() {
			continue
		}
		if n <= b.usable() {
			runtime.GC()
		}
		if room := b.room(); n > room {
			return errs.New(errs.ErrInvalid, "%w: this needs about %d MiB more, and %d are free of the %d MiB that %s allows",
				ErrShort, (n-1)>>20+1, max(room, 0)>>20, b.bytes>>20, b.setBy)
		}
	}
	return nil
}

// Grow is slices.Grow if there is room for that. Otherwise it returns s as it is.
func Grow[S ~[]E, E any](s S, n int) (S, error) {
	if n <= cap(s)-len(s) {
		return s, nil
	}
	return grow(s, n)
}

// growing serializes large growths, so that two of them do not both count on the same free memory.
var growing sync.Mutex

func grow[S ~[]E, E any](s S, n int) (S, error) {
	size := int64(len(s)+n) * int64(reflect.TypeFor[E]().Size())
	size += size / 4 // append allocates up to a quarter more
	if size >= small {
		growing.Lock()
		defer growing.Unlock()
		if err := Check(size); err != nil {
			return s, err
		}
	}
	return slices.Grow(s, n), nil
}

// A Meter checks the memory of a growing slice whose final size is not known.
type Meter struct{ total, checked int64 }

// Add counts n more bytes. It fails unless append could still move them all to a larger array.
func (m *Meter) Add(n int) error {
	m.total += int64(n)
	if m.total-m.checked < small {
		return nil
	}
	m.checked = m.total
	return Check(m.total + m.total/4 + small)
}

// Metered wraps a reader whose bytes will all be held in memory, and fails when they would not fit.
func Metered(r io.Reader) io.Reader { return &meteredReader{r: r} }

type meteredReader struct {
	r     io.Reader
	meter Meter
}

func (r *meteredReader) Read(p []byte) (int, error) {
	n, err := r.r.Read(p)
	if err == nil {
		err = r.meter.Add(n)
	}
	return n, err
}

// TellCollector makes Go collect garbage before that can fill the memory, unless
// GOMEMLIMIT is set. It is for a program, not a library.
func TellCollector() {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	collectorTold.Store(true)
	least := int64(math.MaxInt64)
	for _, b := range bounds() {
		limit := b.usable()
		if b.mapped != nil {
			used, idle := runtimeBytes()
			limit = max(b.bytes-b.mapped(), 0) + used + idle
			limit -= limit / 8
		}
		least = min(least, limit)
	}
	debug.SetMemoryLimit(least)
}

var collectorTold atomic.Bool

// Remeasure repeats TellCollector, if the program has called it, after a large file has been mapped.
func Remeasure() {
	if collectorTold.Load() {
		TellCollector()
	}
}
