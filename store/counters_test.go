package store

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
)

// counters is a kind for the tests, written against the public calls alone: a map
// of numbers that lives mostly in its log. A record adds to one counter, and a
// fold writes the whole map to a chunk.
type counters map[string]int64

const kindCounters Kind = "counters"

// A delta adds N to a counter. With Bulk it carries a chunk of that many bytes,
// and adds the chunk's checksum too, so that a wrong byte changes the result.
type delta struct {
	Key  string
	N    int64
	Bulk int
}

func (d delta) chunk() []byte {
	return bytes.Repeat(fmt.Appendf(nil, "%s%d/", d.Key, d.N), d.Bulk)[:d.Bulk]
}

func (d delta) amount() int64 { return d.N + int64(crc32.ChecksumIEEE(d.chunk())) }

func (c counters) plus(d delta) counters {
	sum := counters{}
	maps.Copy(sum, c)
	sum[d.Key] += d.amount()
	return sum
}

func createCounters(tx *Tx, name string) error { return tx.Create(name, kindCounters, Entry{}) }

func add(tx *Tx, name string, d delta) error {
	record := Entry{Data: fmt.Appendf(nil, "%s %d", d.Key, d.N)}
	if d.Bulk > 0 {
		c, err := tx.Put(ctx, d.chunk())
		if err != nil {
			return err
		}
		record.Chunks = []Chunk{c}
	}
	return tx.Append(name, kindCounters, record)
}

func readCounters(r Reader, name string) (counters, *Object, error) {
	o, err := r.Object(name, kindCounters)
	if err != nil {
		return nil, nil, err
	}
	c, err := countersOf(o)
	return c, o, err
}

func countersOf(o *Object) (counters, error) {
	c := counters{}
	for _, chunk := range o.Manifest().Chunks {
		data, err := o.ReadChunk(chunk)
		if err == nil {
			err = json.Unmarshal(data, &c)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, record := range o.Log() {
		var d delta
		if _, err := fmt.Sscan(string(record.Data), &d.Key, &d.N); err != nil {
			return nil, err
		}
		c[d.Key] += d.N
		for _, chunk := range record.Chunks {
			data, err := o.ReadChunk(chunk)
			if err != nil {
				return nil, err
			}
			c[d.Key] += int64(crc32.ChecksumIEEE(data))
		}
	}
	return c, nil
}

// foldCounters pads its chunk with spaces, so that it can be of either sort.
func foldCounters(tx *Tx, name string, padding int) error {
	c, _, err := readCounters(tx, name)
	if err != nil {
		return err
	}
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	chunk, err := tx.Put(ctx, slices.Concat(data, bytes.Repeat([]byte{' '}, padding)))
	if err != nil {
		return err
	}
	return tx.Fold(name, kindCounters, Entry{Chunks: []Chunk{chunk}})
}

// A world is every object at one version.
type world map[string]counters

func (w world) equal(other world) bool { return maps.EqualFunc(w, other, maps.Equal) }

func readWorld(db *DB, v Version) (world, error) {
	s, err := db.SnapshotAt(v)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	infos, err := s.List(ctx)
	if err != nil {
		return nil, err
	}
	w := world{}
	for _, info := range infos {
		if w[info.Name], _, err = readCounters(s, info.Name); err != nil {
			return nil, err
		}
	}
	return w, nil
}
