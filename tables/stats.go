package tables

import (
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/ladle/ladle/internal/format/timestamp"
)

// Stats describe the features of one table.
type Stats struct {
	Name string
	// Rows counts those that they cover.
	Rows    int64
	Columns []ColumnStats
}

// ColumnStats are those of PyTorch Frame. A field is empty unless the column is of its type and has some value.
type ColumnStats struct {
	Name string
	Type Type
	// Count is the number of values. An infinity is among the Nulls.
	Count int64
	Nulls int64

	// Std is that of the population. Quantiles has the least value, the three quartiles and the greatest.
	Mean      *float64
	Std       *float64
	Quantiles []float64
	// These have the categories that occur, in order of code.
	Categories []any
	Codes      []int64
	Counts     []int64
	// These are microseconds since 1970.
	Oldest *int64
	Median *int64
	Newest *int64
	Dim    int
}

// columnsAtOnce bounds the memory of the searches for quantiles.
const columnsAtOnce = 32

// Stats describes the features of a table, exactly and in bounded memory. It reads them about three times.
//
// If the table has times, it covers only the rows before a time, which is given as the graph stores it. If before is
// nil it covers those up to the schema's StatsUntil, or else all.
func (ts *Tables) Stats(ctx context.Context, table string, before *int64) (Stats, error) {
	s, err := ts.open(table)
	if err != nil {
		return Stats{}, err
	}
	var keep func(time int64) bool
	if before != nil {
		keep = func(time int64) bool { return time < *before }
	} else if ts.StatsUntil() != "" && s.Time != "" {
		until, err := timestamp.ParseAll([]string{ts.StatsUntil()}, "", clockOf(ts.graph))
		if err != nil {
			return Stats{}, invalid("the schema's test_timestamp cannot limit the statistics, so give ‹before›: %v", err)
		}
		keep = func(time int64) bool { return time <= until[0] }
	}
	stats := Stats{Name: table, Columns: make([]ColumnStats, len(s.Columns))}
	for lo := 0; lo == 0 || lo < len(s.Columns); lo += columnsAtOnce {
		tallies := map[int]*tally{}
		for k := lo; k < min(lo+columnsAtOnce, len(s.Columns)); k++ {
			c := s.Columns[k]
			stats.Columns[k] = ColumnStats{Name: c.Name, Type: c.Type, Dim: c.Dim}
			tallies[k] = &tally{ColumnStats: &stats.Columns[k]}
			if c.hasCategories() {
				if tallies[k].categories, err = s.categoryValues(k); err != nil {
					return stats, err
				}
				tallies[k].counts = make([]int64, len(tallies[k].categories))
			}
		}
		for pass := 0; pass == 0 || len(tallies) > 0; pass++ {
			stats.Rows = 0
			err := s.scan(ctx, 0, keep, func(f int) bool { return tallies[f] != nil }, func(fields []cells, rows []int64) error {
				stats.Rows += int64(len(rows))
				for k, t := range tallies {
					if !t.add(&fields[k], pass) {
						return s.misfit(categoriesTensor)
					}
				}
				return nil
			})
			if err != nil {
				return stats, err
			}
			for k, t := range tallies {
				if t.endPass(pass, stats.Rows) {
					delete(tallies, k)
				}
			}
		}
	}
	return stats, nil
}

// A tally gathers the statistics of one column, in some passes over it.
type tally struct {
	*ColumnStats
	categories []any
	counts     []int64

	keys         []uint64 // of one block's values, in the same order as those
	sum, squares float64
	least, most  uint64
	search       *rankSearch
}

const signBit = 1 << 63

// floatKey and keyFloat map floats to integers of the same order, and back.
func floatKey(v float64) uint64 {
	bits := math.Float64bits(v)
	return bits ^ (uint64(int64(bits)>>63) | signBit)
}

func keyFloat(key uint64) float64 {
	return math.Float64frombits(key ^ (uint64(int64(^key)>>63) | signBit))
}

// add reports false if a code has no category.
func (t *tally) add(c *cells, pass int) bool {
	if t.Type != Numerical && t.Type != Timestamp {
		return t.count(c)
	}
	keys := t.keys[:0]
	var sum, squares float64
	mean := t.sum / float64(t.Count)
	for i := range c.n {
		if t.Type == Timestamp {
			if v := c.int(i); v != nullInt {
				keys = append(keys, uint64(v)^signBit)
			}
		} else if v := c.float(i); v-v == 0 {
			keys = append(keys, floatKey(v))
			sum += v
			squares += (v - mean) * (v - mean)
		}
	}
	t.keys = keys
	switch {
	case len(keys) == 0:
	case pass > 0:
		t.search.add(keys)
	case t.Count == 0:
		t.least, t.most = keys[0], keys[0]
		fallthrough
	default:
		t.least, t.most = min(t.least, slices.Min(keys)), max(t.most, slices.Max(keys))
		t.Count += int64(len(keys))
		t.sum += sum
	}
	if pass == 1 {
		t.squares += squares
	}
	return true
}

// count is add for the types that need one pass.
func (t *tally) count(c *cells) bool {
	for i := range c.n {
		cell := c.at(i)
		null := isNull(cell)
		switch t.Type {
		case Embedding:
			null = true
			for ; null && len(cell) > 0; cell = cell[4:] {
				null = float32At(cell) != float32At(cell)
			}
		case Categorical, Multicategorical:
			for ; len(cell) > 0; cell = cell[4:] {
				switch code := int(int32(binary.LittleEndian.Uint32(cell))); {
				case code == -1:
					null = true
				case code < 0 || code >= len(t.counts):
					return false
				default:
					t.counts[code]++
				}
			}
		}
		if !null {
			t.Count++
		}
	}
	return true
}

// endPass reports whether the statistics are complete.
func (t *tally) endPass(pass int, rows int64) (done bool) {
	t.Nulls = rows - t.Count
	for code, count := range t.counts {
		if count > 0 {
			t.Categories, t.Codes, t.Counts = append(t.Categories, t.categories[code]), append(t.Codes, int64(code)), append(t.Counts, count)
		}
	}
	switch {
	case t.Count == 0 || t.Type != Numerical && t.Type != Timestamp:
		return true
	case pass == 0 && t.Type == Timestamp:
		t.search = newRankSearch(t.least, t.most, t.Count, []int64{t.Count / 2})
		return false
	case pass == 0: // a quartile lies between two values
		var ranks []int64
		for q := range int64(3) {
			below := (t.Count - 1) * (q + 1) / 4
			ranks = append(ranks, below, min(below+1, t.Count-1))
		}
		t.search = newRankSearch(t.least, t.most, t.Count, ranks)
		return false
	case !t.search.endPass():
		return false
	case t.Type == Timestamp:
		t.Oldest, t.Median, t.Newest = new(int64(t.least^signBit)), new(int64(t.search.found[0]^signBit)), new(int64(t.most^signBit))
		return true
	}
	t.Mean, t.Std = new(t.sum/float64(t.Count)), new(math.Sqrt(t.squares/float64(t.Count)))
	t.Quantiles = []float64{keyFloat(t.least)}
	for q := range int64(3) {
		below, above := keyFloat(t.search.found[2*q]), keyFloat(t.search.found[2*q+1])
		t.Quantiles = append(t.Quantiles, below+(above-below)*float64((t.Count-1)*(q+1)%4)/4)
	}
	t.Quantiles = append(t.Quantiles, keyFloat(t.most))
	return true
}
