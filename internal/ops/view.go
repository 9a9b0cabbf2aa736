package ops

import (
	"cmp"
	"fmt"
	"slices"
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

// A cached object keeps its snapshot open, which stops gc and expiry from discarding its version. So the cache
// keeps it only briefly.
const (
	cacheLife = 10 * time.Second
	maxCached = 64
	// maxCachedVersions bounds the entries that differ only in version.
	maxCachedVersions = 8
)

// A Cache keeps objects open between operations, with the pages that they have found and their scratch.
type Cache struct {
	mu      sync.Mutex
	entries map[cacheKey]*cacheEntry
	uses    uint64
}

// A cacheKey has the type and the names of what was opened, and the versions that last changed those.
type cacheKey struct{ names, changed string }

type cacheEntry struct {
	snap   *store.Snapshot
	object any
	users  int // with the cache as one
	timer  *time.Timer
	used   uint64 // the value of uses when it was last used
	// named says that a caller has asked for its version. Otherwise nobody wants it once there is a newer one.
	named bool
}

// Clear evicts every entry.
func (c *Cache) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range c.entries {
		c.evict(key)
	}
}

// evict removes an entry. The caller holds mu, as it does for cacheEntry.release.
func (c *Cache) evict(key cacheKey) {
	e := c.entries[key]
	delete(c.entries, key)
	e.timer.Stop()
	e.release()
}

func (e *cacheEntry) release() {
	e.users--
	if e.users == 0 {
		e.snap.Close()
	}
}

// makeRoom evicts the entries that a new one outdates, and then the least recently used while there are too many.
func (c *Cache) makeRoom(key cacheKey, version store.Version) {
	var all, versions []cacheKey
	for other, e := range c.entries {
		switch {
		case other == key || other.names == key.names && !e.named && e.snap.Version() < version:
			c.evict(other)
		case other.names == key.names:
			versions = append(versions, other)
		default:
			all = append(all, other)
		}
	}
	all = append(all, versions...)
	byUse := func(a, b cacheKey) int { return cmp.Compare(c.entries[a].used, c.entries[b].used) }
	if len(versions) >= maxCachedVersions {
		c.evict(slices.MinFunc(versions, byUse))
	} else if len(all) >= maxCached {
		c.evict(slices.MinFunc(all, byUse))
	}
}

// use returns the object cached under a key, with the function that releases it, or else nils. If fresh is not nil,
// it is cached under the key first. named says whether the caller has asked for a certain version.
func (c *Cache) use(key cacheKey, version store.Version, named bool, fresh *cacheEntry) (object any, release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if fresh != nil {
		c.makeRoom(key, version)
		if c.entries == nil {
			c.entries = map[cacheKey]*cacheEntry{}
		}
		c.entries[key], fresh.users = fresh, 1
		fresh.timer = time.AfterFunc(cacheLife, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.entries[key] == fresh {
				c.evict(key)
			}
		})
	}
	e := c.entries[key]
	if e == nil {
		return nil, nil
	}
	e.users++
	c.uses++
	e.used = c.uses
	e.named = e.named || named
	if e.snap.Version() == version {
		e.timer.Reset(cacheLife)
	}
	return e.object, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		e.release()
	}
}

// An openedObject is an object as it is at a version. A cached one may have been opened at another version with the
// same content.
type openedObject[T any] struct {
	object  T
	version store.Version
	release func()
}

// openObject opens an object, through the call's cache if it can. open must read only the given names, since the
// cache's key is made of them.
func openObject[T any](call *Call, at string, open func(store.Reader) (T, error), names ...string) (o openedObject[T], err error) {
	v, err := openView(call, at)
	if err != nil {
		return o, err
	}
	o.version, o.release = v.Version(), v.Close
	cache, key := call.Cache, cacheKey{names: fmt.Sprintf("%T", o.object)}
	snap, cacheable := v.(*store.Snapshot)
	for i := 0; cacheable && cache != nil && i < len(names); i++ {
		info, err := snap.Stat(names[i])
		cacheable = err == nil && !info.Expired
		key.names += "\x00" + names[i]
		key.changed = fmt.Sprint(key.changed, " ", info.Changed)
	}
	cacheable = cacheable && cache != nil
	if cacheable {
		if object, release := cache.use(key, o.version, at != "", nil); release != nil {
			snap.Close()
			o.object, _ = object.(T)
			o.release = release
			return o, nil
		}
	}
	if o.object, err = open(v); err != nil {
		v.Close()
	} else if cacheable {
		_, o.release = cache.use(key, o.version, at != "", &cacheEntry{snap: snap, object: o.object})
	}
	return o, err
}

// openNamed is openObject for one name.
func openNamed[T any](call *Call, at, name string, open func(store.Reader, string) (T, error), more ...string) (openedObject[T], error) {
	return openObject(call, at, func(from store.Reader) (T, error) { return open(from, name) }, append(more, name)...)
}
