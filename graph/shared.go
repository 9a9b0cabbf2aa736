package graph

import (
	"sync"
	"weak"
)

// shared is what the open versions of one graph have in common, through store.Shared. A version builds on what the
// others have computed, so that it costs about as much as its own changes.
type shared struct {
	logs       recent[decodedLog]
	overlays   recents[EdgeType, overlay]
	baseIDs    recents[EdgeType, baseIDs]
	timeOrders recents[string, timeOrder]
	samplers   sync.Pool
}

// maxRecent is how many values of older versions a recent can offer.
const maxRecent = 8

// A recent offers the values that were last made for versions of a graph. It keeps alive only that of the newest
// version, so the others last as long as their readers do.
type recent[T any] struct {
	mu     sync.Mutex // held while a value is made, so that no work is done twice
	newest *T
	seq    uint64 // of the object that newest was made for
	others []weak.Pointer[T]
}

// derive calls build with the values on offer, the newest first. It then offers the result, unless that is nil.
func (r *recent[T]) derive(seq uint64, build func(offered []*T) *T) *T {
	r.mu.Lock()
	defer r.mu.Unlock()
	var offered []*T
	if r.newest != nil {
		offered = append(offered, r.newest)
	}
	for _, other := range r.others {
		if v := other.Value(); v != nil {
			offered = append(offered, v)
		}
	}
	made := build(offered)
	older := made
	if seq >= r.seq {
		older = r.newest
		r.newest = made
		r.seq = seq
	}
	if older != nil && older != r.newest {
		r.others = append(r.others[max(len(r.others)+1-maxRecent, 0):], weak.Make(older))
	}
	return made
}

// recents has a recent for each relation, or for each node type.
type recents[K comparable, T any] struct {
	mu    sync.Mutex
	byKey map[K]*recent[T]
}

func (r *recents[K, T]) of(key K) *recent[T] {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byKey == nil {
		r.byKey = map[K]*recent[T]{}
	}
	if r.byKey[key] == nil {
		r.byKey[key] = new(recent[T])
	}
	return r.byKey[key]
}

// commonPrefix counts the leading items that two lists have in common.
func commonPrefix[T any](a, b []T, equal func(a, b *T) bool) (n int) {
	for n < min(len(a), len(b)) && equal(&a[n], &b[n]) {
		n++
	}
	return n
}
