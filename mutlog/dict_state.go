package mutlog

import (
	"cmp"
	"slices"
	"sync"

	"github.com/ladle/ladle/internal/engine/pack"
	"github.com/ladle/ladle/store"
)

type dictManifest struct {
	Base *Base  `msgpack:"base,omitempty"`
	Seed uint64 `msgpack:"seed"`
	Len  int64  `msgpack:"len"`
	// Next is above every rank so far.
	Next uint64 `msgpack:"next"`
	// Stale is about how many bytes of the tables a later one has outdated.
	Stale  uint64      `msgpack:"stale,omitempty"`
	Tables []tableSpec `msgpack:"tables,omitempty"` // oldest first
}

// A dictState is a stack of tables, and on top of them the keys that later records have changed. Applying a record
// reads no table. A key's entry in the tables is looked up only when the order or the length is needed.
type dictState struct {
	dictManifest
	object *store.Object // nil while there are no tables
	tables []table

	changed map[string]*keyChange
	next    uint64 // the next record's rank, if it adds a key
	live    int64  // how many changed keys have a value

	mu         sync.Mutex   // guards the rest, and the old field of each keyChange
	unresolved []*keyChange // the changed keys that have not been looked up yet
	replaced   int64        // how many changed keys are known to be in the tables
}

// A keyChange is the net effect of the records on one key.
type keyChange struct {
	key     string
	value   []byte   // nil if it is deleted
	rank    uint64   // its rank, unless it keeps the one that it has in the tables
	deleted bool     // whether any of the records deleted it
	old     tableHit // its entry in the tables, once resolve has run
}

func (t *keyChange) hadValue() bool { return t.old.valueBytes > 0 }

func (t *keyChange) currentRank() uint64 {
	if t.hadValue() && !t.deleted {
		return t.old.rank
	}
	return t.rank
}

func decodeDict(o *store.Object) (*dictState, error) {
	s := &dictState{object: o, changed: make(map[string]*keyChange, len(o.Log()))}
	chunks := o.Manifest().Chunks
	if err := pack.Unmarshal(o.Manifest().Data, &s.dictManifest); err != nil || s.Len < 0 {
		return nil, errMalformed
	}
	for _, spec := range s.Tables {
		if spec.Chunks < 0 || spec.Chunks > int64(len(chunks)) {
			return nil, errMalformed
		}
		t, err := openTable(o, spec, chunks[:spec.Chunks])
		if err != nil {
			return nil, err
		}
		s.tables = append(s.tables, t)
		chunks = chunks[spec.Chunks:]
	}
	s.next = s.Next
	return s, nil
}

func (s *dictState) base() *Base { return s.Base }

func (s *dictState) needsFold() bool { return false }

func (s *dictState) apply(m mutation) error {
	if m.code != codePut && m.code != codeRemove {
		return errMalformed
	}
	t := s.changed[m.key]
	if t == nil {
		t = &keyChange{key: m.key}
		s.changed[m.key] = t
		s.unresolved = append(s.unresolved, t)
	}
	if t.value == nil {
		t.rank = s.next
	} else {
		s.live--
	}
	t.value, t.deleted, s.next = m.value, t.deleted || m.value == nil, s.next+1
	if t.value != nil {
		s.live++
	}
	return nil
}

// cachedSlots is the size of an index that is likely to be in the CPU's cache.
const cachedSlots = 1 << 14

// inTables returns a key's entry in the newest table that has one. It reads the map.
func (s *dictState) inTables(key string) (*table, tableHit) {
	hash := hashKey(s.Seed, key)
	for i := 0; i < len(s.tables) && s.tables[i].Slots > cachedSlots; i++ {
		s.tables[i].prefetch(hash)
	}
	for i := len(s.tables) - 1; i >= 0; i-- {
		if f, ok := s.tables[i].find(key, hash); ok {
			return &s.tables[i], f
		}
	}
	return nil, tableHit{}
}

// get returns a key's encoded value, or nil. Its rank is right only after resolve.
func (s *dictState) get(key string, wantRank bool) (value []byte, rank uint64, err error) {
	if t := s.changed[key]; t != nil {
		if wantRank {
			rank = t.currentRank()
		}
		return t.value, rank, nil
	}
	if len(s.tables) == 0 {
		return nil, 0, nil
	}
	err = s.object.Read(func() error {
		if t, f := s.inTables(key); f.valueBytes > 0 {
			value = t.bytes.Append(make([]byte, 0, f.valueBytes), f.valueAt, f.valueBytes)
			rank = f.rank
		}
		return nil
	})
	return value, rank, err
}

// resolve looks up the changed keys in the tables, and returns the dict's length.
func (s *dictState) resolve() (length int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.tables) > 0 {
		err = s.object.Read(func() error {
			for ; len(s.unresolved) > 0; s.unresolved = s.unresolved[1:] {
				t := s.unresolved[0]
				_, t.old = s.inTables(t.key)
				if t.hadValue() {
					s.replaced++
				}
			}
			return nil
		})
	}
	return s.Len + s.live - s.replaced, err
}

// changes returns the changed keys as table entries, in order of rank. resolve must have run.
func (s *dictState) changes() []entry {
	entries := make([]entry, 0, len(s.changed))
	for _, t := range s.changed {
		if t.hadValue() && t.deleted {
			entries = append(entries, entry{rank: t.old.rank, key: []byte(t.key)})
		}
		if t.value != nil {
			entries = append(entries, entry{t.currentRank(), []byte(t.key), t.value})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.rank, b.rank) })
	return entries
}
