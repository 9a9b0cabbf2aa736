package ops

import (
	"fmt"
	"sync"
	"time"

	"github.com/ladle/ladle/store"
)

// A view is a snapshot, or the transaction that an operation is part of.
type view interface {
	store.Reader
	Version() store.Version
	Close()
}

type txView struct{ *store.Tx }

func (txView) Close() {}

// openView opens the version or tag at. If that is empty it opens the call's transaction, or else the newest.
func openView(call *Call, at string) (view, error) {
	if t := call.Transaction; t != nil && at == "" {
		return txView{t.tx}, nil
	}
	snap, err := snapshot(call.DB, at)
	if err != nil {
		return nil, err
	}
	return snap, nil
}

// An open object keeps its snapshot, and so a version that may have been meant to go. So it is kept only briefly.
const (
	cacheLife = 10 * time.Second
	maxCached = 64
)

// A Cache keeps objects open between operations, with the pages that they have found and their scratch.
type Cache struct {
	mu      sync.Mutex
	entries map[string]*cacheEntry
}

type cacheEntry struct {
	snap   *store.Snapshot
	object any
	users  int // with the cache as one
	timer  *time.Timer
}

// Clear lets go of everything.
func (c *Cache) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range c.entries {
		c.drop(key)
	}
}

// drop and leave need mu.
func (c *Cache) drop(key string) {
	e := c.entries[key]
	delete(c.entries, key)
	e.timer.Stop()
	e.leave()
}

func (e *cacheEntry) leave() {
	if e.users--; e.users == 0 {
		e.snap.Close()
	}
}

// use returns the entry of a key, which it first sets to fresh unless that is nil.
func (c *Cache) use(key string, version store.Version, fresh *cacheEntry) (object any, release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if fresh != nil {
		for other := range c.entries {
			if other == key || len(c.entries) >= maxCached {
				c.drop(other)
			}
		}
		if c.entries == nil {
			c.entries = map[string]*cacheEntry{}
		}
		c.entries[key], fresh.users = fresh, 1
		fresh.timer = time.AfterFunc(cacheLife, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.entries[key] == fresh {
				c.drop(key)
			}
		})
	}
	e := c.entries[key]
	if e == nil {
		return nil, nil
	}
	if e.users++; e.snap.Version() == version {
		e.timer.Reset(cacheLife)
	}
	return e.object, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		e.leave()
	}
}

// An opening is an object as it is at a version, which is not always the one that it was opened at.
type opening[T any] struct {
	object  T
	version store.Version
	release func()
}

// openObject opens an object, which will read only the given names.
func openObject[T any](call *Call, at string, open func(store.Reader) (T, error), names ...string) (o opening[T], err error) {
	v, err := openView(call, at)
	if err != nil {
		return o, err
	}
	o.version, o.release = v.Version(), v.Close
	cache, key := call.Cache, fmt.Sprintf("%T", o.object)
	snap, cacheable := v.(*store.Snapshot)
	for i := 0; cacheable && cache != nil && i < len(names); i++ {
		info, err := snap.Stat(names[i])
		cacheable, key = err == nil && !info.Expired, fmt.Sprint(key, "\x00", names[i], "\x00", info.Changed)
	}
	if cacheable = cacheable && cache != nil; cacheable {
		if object, release := cache.use(key, o.version, nil); release != nil {
			snap.Close()
			o.object, _ = object.(T)
			o.release = release
			return o, nil
		}
	}
	if o.object, err = open(v); err != nil {
		v.Close()
	} else if cacheable {
		_, o.release = cache.use(key, o.version, &cacheEntry{snap: snap, object: o.object})
	}
	return o, err
}

// openNamed is openObject for one name.
func openNamed[T any](call *Call, at, name string, open func(store.Reader, string) (T, error), more ...string) (opening[T], error) {
	return openObject(call, at, func(from store.Reader) (T, error) { return open(from, name) }, append(more, name)...)
}
