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

// A dictState is tables, and on top of them the keys that later records touched.
// Applying a record reads no table: what the tables have for its key is looked up
// only when order or length is wanted.
type dictState struct {
	dictManifest
	object *store.Object // nil while there are no tables
	tables []table

	touched map[string]*touch
	next    uint64 // the next record's rank, if it adds a key
	live    int64  // touched keys that have a value

	mu       sync.Mutex // guards the rest, and each touch's old
	unknown  []*touch
	replaced int64 // touched keys that are known to be in the tables
}

type touch struct {
	key     string
	value   []byte // nil if it is deleted
	rank    uint64 // if it is not the key of the tables
	deleted bool   // at any time
	old     found
}

func (t *touch) hadValue() bool { return t.old.valueBytes > 0 }

func (t *touch) currentRank() uint64 {
	if t.hadValue() && !t.deleted {
		return t.old.rank
	}
	return t.rank
}

func decodeDict(o *store.Object) (*dictState, error) {
	s, chunks := &dictState{object: o, touched: make(map[string]*touch, len(o.Log()))}, o.Manifest().Chunks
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

func (s *dictState) costly() bool { return false }

func (s *dictState) apply(m mutation) error {
	if m.code != codePut && m.code != codeRemove {
		return errMalformed
	}
	t := s.touched[m.key]
	if t == nil {
		t = &touch{key: m.key}
		s.touched[m.key], s.unknown = t, append(s.unknown, t)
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

// cachedSlots is the size of an index that the CPU is likely to have at hand.
const cachedSlots = 1 << 14

// inTables reads the map.
func (s *dictState) inTables(key string) (*table, found) {
	hash := hashKey(s.Seed, key)
	for i := 0; i < len(s.tables) && s.tables[i].Slots > cachedSlots; i++ {
		s.tables[i].prefetch(hash)
	}
	for i := len(s.tables) - 1; i >= 0; i-- {
		if f, ok := s.tables[i].find(key, hash); ok {
			return &s.tables[i], f
		}
	}
	return nil, found{}
}

// get returns a key's encoded value, or nil. Its rank is right only after resolve.
func (s *dictState) get(key string, wantRank bool) (value []byte, rank uint64, err error) {
	if t := s.touched[key]; t != nil {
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

// resolve looks up the touched keys in the tables, and returns the dict's length.
func (s *dictState) resolve() (length int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.tables) > 0 {
		err = s.object.Read(func() error {
			for ; len(s.unknown) > 0; s.unknown = s.unknown[1:] {
				t := s.unknown[0]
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

// changes returns, after resolve, the touched keys as a table would have them.
func (s *dictState) changes() []entry {
	entries := make([]entry, 0, len(s.touched))
	for _, t := range s.touched {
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
