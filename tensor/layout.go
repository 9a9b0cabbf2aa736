package tensor

import (
	"errors"
	"slices"

	"github.com/ladle/ladle/internal/engine/pack"
	"github.com/ladle/ladle/store"
)

// A run is bytes that lie in some chunks, taken end to end.
type run = []store.Chunk

// A layout is how one tensor is stored, as in docs/internals/tensor-format.md.
type layout struct {
	header
	// columns has the names of a table's columns. Only a manifest stores them.
	columns []string
	data    run
	// log has the overwritten rows. slotMaps has the directory and the entries of each of slotSpecs, oldest first.
	log       run
	slotMaps  []run
	slotSpecs []slotMapSpec
	// patches is what format 1 has instead: two runs for each patch, oldest first, of row numbers and of those rows.
	patches []run
	// keys has each row's integer key, or where its text ends in keyText.
	keys, keyText run
	// An index has a run for each range of rows, in order.
	keyIndex, idIndex []run
}

// wholeLog returns the log, which in format 1 is the rows of all the patches.
func (l *layout) wholeLog() run {
	log := slices.Clip(l.log)
	for i := 1; i < len(l.patches); i += 2 {
		log = append(log, l.patches[i]...)
	}
	return log
}

type header struct {
	Name      string  `msgpack:"name,omitempty"` // within a group
	DType     string  `msgpack:"dtype"`
	Shape     []int64 `msgpack:"shape"`
	KeyKind   keyKind `msgpack:"key_kind,omitempty"`
	Numbering string  `msgpack:"numbering,omitempty"` // set if the rows are IDs
	By        By      `msgpack:"by,omitempty"`
}

// A record says how a layout differs from the one before. A manifest is the record that
// follows an empty layout. Its additions take the entry's chunks in the order of the fields.
type record struct {
	Header    header        `msgpack:"Header"`
	Data      runChange     `msgpack:"data,omitempty"`
	Keys      runChange     `msgpack:"keys,omitempty"`
	KeyText   runChange     `msgpack:"key_text,omitempty"`
	Patches   listChange    `msgpack:"patches,omitempty"`
	KeyIndex  listChange    `msgpack:"key_index,omitempty"`
	IDIndex   listChange    `msgpack:"id_index,omitempty"`
	Log       runChange     `msgpack:"log,omitempty"`
	SlotMaps  listChange    `msgpack:"slot_maps,omitempty"`
	SlotSpecs []slotMapSpec `msgpack:"slot_specs,omitempty"` // of the maps that are added
	Columns   []string      `msgpack:"columns,omitempty"`
}

// A runChange keeps the first chunks of a run, and adds some.
type runChange struct {
	Keep int64 `msgpack:"keep,omitempty"`
	Add  int64 `msgpack:"add,omitempty"`
}

// A listChange keeps the first runs of a list, and adds runs. Add has the number of chunks in each.
type listChange struct {
	Keep int64   `msgpack:"keep,omitempty"`
	Add  []int64 `msgpack:"add,omitempty"`
}

// diff returns the record that turns old into l, and appends the record's chunks to chunks.
func (l *layout) diff(old *layout, chunks *[]store.Chunk) record {
	ofRun := func(now, was run) runChange {
		keep := 0
		for keep < min(len(now), len(was)) && now[keep] == was[keep] {
			keep++
		}
		*chunks = append(*chunks, now[keep:]...)
		return runChange{Keep: int64(keep), Add: int64(len(now) - keep)}
	}
	ofList := func(now, was []run) (c listChange) {
		for c.Keep < int64(min(len(now), len(was))) && slices.Equal(now[c.Keep], was[c.Keep]) {
			c.Keep++
		}
		for _, r := range now[c.Keep:] {
			c.Add = append(c.Add, ofRun(r, nil).Add)
		}
		return c
	}
	r := record{
		Header: l.header, Data: ofRun(l.data, old.data), Keys: ofRun(l.keys, old.keys), KeyText: ofRun(l.keyText, old.keyText),
		Patches: ofList(l.patches, old.patches), KeyIndex: ofList(l.keyIndex, old.keyIndex), IDIndex: ofList(l.idIndex, old.idIndex),
		Log: ofRun(l.log, old.log), SlotMaps: ofList(l.slotMaps, old.slotMaps),
	}
	r.SlotSpecs = l.slotSpecs[r.SlotMaps.Keep/2:]
	if old.columns == nil {
		r.Columns = l.columns
	}
	return r
}

func (l *layout) entry(old *layout) (e store.Entry, err error) {
	e.Data, err = pack.Marshal(l.diff(old, &e.Chunks))
	return e, err
}

var errTooFewChunks = errors.New("a record uses more chunks than there are")

// apply changes l by r, which takes its chunks from the start of chunks.
func (l *layout) apply(r *record, chunks *[]store.Chunk) (err error) {
	toRun := func(was run, c runChange) run {
		if c.Keep < 0 || c.Keep > int64(len(was)) || c.Add < 0 || c.Add > int64(len(*chunks)) {
			err = errTooFewChunks
			return nil
		}
		was = append(was[:c.Keep], (*chunks)[:c.Add]...)
		*chunks = (*chunks)[c.Add:]
		return was
	}
	toList := func(was []run, c listChange) []run {
		if c.Keep < 0 || c.Keep > int64(len(was)) {
			err = errTooFewChunks
			return nil
		}
		was = was[:c.Keep]
		for _, n := range c.Add {
			was = append(was, toRun(nil, runChange{Add: n}))
		}
		return was
	}
	if r.Columns != nil {
		l.columns = r.Columns
	}
	*l = layout{
		header: r.Header, columns: l.columns, data: toRun(l.data, r.Data), keys: toRun(l.keys, r.Keys), keyText: toRun(l.keyText, r.KeyText),
		patches: toList(l.patches, r.Patches), keyIndex: toList(l.keyIndex, r.KeyIndex), idIndex: toList(l.idIndex, r.IDIndex),
		log: toRun(l.log, r.Log), slotMaps: toList(l.slotMaps, r.SlotMaps),
		slotSpecs: append(l.slotSpecs[:min(max(r.SlotMaps.Keep/2, 0), int64(len(l.slotSpecs)))], r.SlotSpecs...),
	}
	return err
}

// layoutOf applies an object's manifest and then its log.
func layoutOf(o *store.Object) (l layout, err error) {
	for _, e := range slices.Concat([]store.Entry{o.Manifest()}, o.Log()) {
		var r record
		if err = pack.Unmarshal(e.Data, &r); err == nil {
			err = l.apply(&r, &e.Chunks)
		}
		if err != nil {
			return l, o.Damaged("its manifest cannot be decoded: %v", err)
		}
	}
	return l, nil
}
