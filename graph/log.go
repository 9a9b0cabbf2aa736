package graph

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/ladle/ladle/internal/engine/pack"
	"github.com/ladle/ladle/store"
)

func (m *manifest) encode() (store.Entry, error) {
	var chunks []store.Chunk
	for _, a := range m.arrays() {
		a.First = int64(len(chunks))
		a.Chunks = int64(len(a.chunks))
		chunks = append(chunks, a.chunks...)
	}
	data, err := pack.Marshal(m)
	return store.Entry{Data: data, Chunks: chunks}, err
}

func decodeManifest(e store.Entry) (*manifest, error) {
	m := new(manifest)
	if err := pack.Unmarshal(e.Data, m); err != nil {
		return nil, err
	}
	n := int64(len(e.Chunks))
	for _, a := range m.arrays() {
		if a.First < 0 || a.First > n || a.Chunks < 0 || a.Chunks > n-a.First {
			return nil, errors.New("an array lies outside its chunks")
		}
		a.chunks = e.Chunks[a.First : a.First+a.Chunks]
	}
	return m, nil
}

// A manifestState is a manifest with the log's records applied to it.
type manifestState struct {
	manifest
	nodeTypeAt map[string]int
	relationAt map[EdgeType]int
}

func newManifestState() *manifestState {
	return &manifestState{nodeTypeAt: map[string]int{}, relationAt: map[EdgeType]int{}}
}

// A decodedLog is an object's manifest and log, with their result. It never changes.
type decodedLog struct {
	entries []store.Entry
	specs   *manifestState
}

// applyLog applies an object's manifest and then its log. The caller may change the result.
func applyLog(o *store.Object) (*manifestState, error) { return new(shared).applyLog(o) }

// applyLog decodes only the entries that no other version has. The caller must not change the result.
func (s *shared) applyLog(o *store.Object) (specs *manifestState, err error) {
	entries := slices.Concat([]store.Entry{o.Manifest()}, o.Log())
	s.logs.derive(o.Seq(), func(offered []*decodedLog) *decodedLog {
		known := &decodedLog{specs: newManifestState()}
		for _, other := range offered {
			if len(other.entries) > len(known.entries) && commonPrefix(other.entries, entries, sameEntry) == len(other.entries) {
				known = other
			}
		}
		if specs, err = known.specs.with(entries[len(known.entries):]); err != nil {
			return nil
		}
		return &decodedLog{entries, specs}
	})
	if err != nil {
		return nil, o.Damaged("its manifest cannot be decoded: %v", err)
	}
	return specs, nil
}

func sameEntry(a, b *store.Entry) bool {
	return bytes.Equal(a.Data, b.Data) && slices.Equal(a.Chunks, b.Chunks)
}

// with returns a copy of r that has some more entries applied.
func (r *manifestState) with(entries []store.Entry) (*manifestState, error) {
	next := &manifestState{manifest: r.manifest, nodeTypeAt: maps.Clone(r.nodeTypeAt), relationAt: maps.Clone(r.relationAt)}
	next.NodeTypes = slices.Clone(r.NodeTypes)
	next.Relations = slices.Clone(r.Relations)
	for _, e := range entries {
		m, err := decodeManifest(e)
		if err == nil {
			err = next.apply(m)
		}
		if err != nil {
			return nil, err
		}
	}
	return next, nil
}

// apply replaces what the record names, and adds what is new.
func (r *manifestState) apply(record *manifest) (err error) {
	r.TimeUnit = cmp.Or(record.TimeUnit, r.TimeUnit)
	r.Overwrites = max(record.Overwrites, r.Overwrites)
	for _, t := range record.NodeTypes {
		old := slotFor(&r.NodeTypes, r.nodeTypeAt, t.Name)
		err = errors.Join(err, t.Parts.resolve(old.Parts))
		*old = t
	}
	for _, rel := range record.Relations {
		old := slotFor(&r.Relations, r.relationAt, rel.edgeType())
		err = errors.Join(err, rel.Added.resolve(old.Added), rel.Deleted.resolve(old.Deleted))
		rel.Base = cmp.Or(rel.Base, old.Base)
		*old = rel
	}
	return err
}

// slotFor returns the item that has key, adding an empty one if there is none.
func slotFor[K comparable, T any](items *[]T, places map[K]int, key K) *T {
	i, ok := places[key]
	if !ok {
		i, places[key] = len(*items), len(*items)
		*items = append(*items, *new(T))
	}
	return &(*items)[i]
}

// resolve puts the items that l keeps of the old list in front of its own.
func (l *list[T]) resolve(old list[T]) error {
	if l.Keep < 0 || l.Keep > int64(len(old.Items)) {
		return errors.New("a record keeps more than there is")
	}
	*l = list[T]{Items: slices.Concat(old.Items[:l.Keep], l.Items)}
	return nil
}

// keepBefore returns how many of a list's items stay as they are when an item of the given size is added. The
// others are merged into the new item, up to a size of most. Sizes then fall by half along the list, so it stays
// short.
func keepBefore[T any](items []T, size func(T) int64, added, most int64) int {
	keep := len(items)
	for ; keep > 0; keep-- {
		last := size(items[keep-1])
		if last > 2*added || last+added > most {
			break
		}
		added += last
	}
	return keep
}
