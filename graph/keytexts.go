package graph

import (
	"iter"

	"github.com/ladle/ladle/internal/engine/intern"
	"github.com/ladle/ladle/internal/engine/spill"
)

// keyTableBytes bounds the memory of the keys of one node type, during an import.
const keyTableBytes = 48 << 20

// keyTexts gives negative handles to the texts of an input. The first fill a table, where equal texts have one
// handle. Any other is written to disk each time that it occurs, and gets a new handle.
type keyTexts struct {
	table   intern.Table // text i has the handle -1-i
	limit   int64        // of the table's size
	spilled *spill.Strings
}

// firstSpilled is the handle of the text at address 0 on disk. It is below those of any table.
const firstSpilled = -1 << 33

// placeOf returns the place of a text in the table, adding it if there is room, or else -1.
func (t *keyTexts) placeOf(text []byte) (int64, error) {
	if t.table.Size() < t.limit {
		return t.table.Add(text)
	}
	return t.table.Find(text), nil
}

func (t *keyTexts) handle(text []byte) (int64, error) {
	place, err := t.placeOf(text)
	if place >= 0 || err != nil {
		return -1 - place, err
	}
	address, err := t.spilled.Add(text)
	return firstSpilled - address, err
}

// The methods below need spilled to be finished.

func (t *keyTexts) at(handle int64) []byte {
	if handle <= firstSpilled {
		return t.spilled.At(firstSpilled - handle)
	}
	return t.table.At(-1 - handle)
}

// each yields the texts at some places of the table, and then those of more.
func (t *keyTexts) each(places []uint32, more *spill.Strings) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, place := range places {
			if !yield(t.table.At(int64(place))) {
				return
			}
		}
		more.All()(yield)
	}
}
