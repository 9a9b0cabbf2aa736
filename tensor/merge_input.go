package tensor

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/intern"
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/engine/spill"
)

// A mergeInput holds the rows of a merge and their keys, in the order they were read. A row's place in that order
// is its arrival.
type mergeInput struct {
	edit   *edit
	dtype  DType
	row    Shape
	stride int64
	count  int64
	rows   spool
	names  []inputName

	keys      *spill.Pairs // for each row, an integer key and 0, or an index into text and 1
	text      intern.Table
	firstText string  // describes the first text key; "" if there is none
	byRank    []int64 // the indexes into text, in the order of their bytes
}

// An inputName is the name of some consecutive shards.
type inputName struct {
	name  string
	first int64 // the arrival of their first row
}

func newMergeInput(e *edit) *mergeInput {
	return &mergeInput{edit: e, rows: spool{dir: e.opts.TempDir, limit: e.bufferBytes}, keys: spill.NewPairs(e.opts.TempDir)}
}

func (in *mergeInput) close() {
	in.rows.close()
	in.keys.Close()
}

// where says which row of which input an arrival is, counting from 1.
func (in *mergeInput) where(arrival int64) string {
	i := in.names[sort.Search(len(in.names), func(i int) bool { return in.names[i].first > arrival })-1]
	return fmt.Sprintf("row %d of %s", arrival-i.first+1, i.name)
}

func (in *mergeInput) add(s Shard) error {
	name := cmp.Or(s.Name, "the shards")
	err := cmp.Or(s.Keys.check(), s.Rows.Check())
	if err == nil && (len(s.Rows.Shape) == 0 || s.Rows.Shape[0] != int64(s.Keys.Len())) {
		err = invalid("the number of keys is %d, but the rows have the shape %v", s.Keys.Len(), s.Rows.Shape)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if s.Keys.Len() == 0 {
		return nil
	}
	if in.count == 0 && s.Columns != nil {
		in.edit.opts.Columns = s.Columns
	}
	if n := len(in.names); n == 0 || in.names[n-1].name != name {
		in.names = append(in.names, inputName{name, in.count})
	}
	if err := in.checkRows(s); err != nil {
		return err
	}
	if err := in.addKeys(s.Keys); err != nil {
		return err
	}
	in.count += int64(s.Keys.Len())
	if in.count > maxSpoolRows {
		return invalid("there are more rows to merge than the limit of %d", int64(maxSpoolRows))
	}
	return in.rows.add(s.Rows.Data)
}

// checkRows checks that a shard's rows have the dtype and shape of the first shard's.
func (in *mergeInput) checkRows(s Shard) error {
	d, row := s.Rows.DType, s.Rows.Shape.row()
	here := fmt.Sprintf("the key %s, in %s", s.Keys.format(0), in.where(in.count))
	switch {
	case in.count == 0:
		in.dtype, in.row, in.stride = d, slices.Clone(row), row.elements()*int64(d.Size())
		if t := in.edit.old; t != nil {
			if err := t.checkAppend(d, s.Rows.Shape); err != nil {
				return fmt.Errorf("%s: %w", here, err)
			}
		}
	case !slices.Equal(row, in.row):
		return invalid("%s, has a row of shape %v, but the rows of %s have %v", here, row, in.names[0].name, in.row)
	case d != in.dtype:
		return errs.New(ErrDType, "%s, has a row of %v, but the rows of %s are %v", here, d, in.names[0].name, in.dtype)
	}
	return nil
}

func (in *mergeInput) addKeys(keys Keys) (err error) {
	values, isText := keys.Ints, make([]int64, keys.Len())
	if len(keys.Text) > 0 {
		values = make([]int64, len(keys.Text))
	}
	for i, key := range keys.Text {
		if key == "" || len(key) > maxKeyBytes || !utf8.ValidString(key) {
			return invalid("the key %s, in %s, is not 1 to %d bytes of UTF-8", keys.format(i), in.where(in.count+int64(i)), maxKeyBytes)
		}
		if in.firstText == "" {
			in.firstText = fmt.Sprintf("the key %s, in %s,", keys.format(i), in.where(in.count+int64(i)))
		}
		if values[i], err = in.text.Add([]byte(key)); err != nil {
			return err
		}
		isText[i] = 1
	}
	return in.keys.Add(values, isText)
}

// textOf returns a text key by its rank.
func (in *mergeInput) textOf(rank int64) []byte { return in.text.At(in.byRank[rank]) }

// sorted passes every key and its arrival to fn, sorted by key and then arrival. With asText, each key is given as
// its rank among the text keys.
func (in *mergeInput) sorted(asText bool, fn func(keys, arrivals []int64) error) error {
	const sign = 1 << 63
	ctx, sorter := in.edit.ctx, in.edit.newSorter()
	defer sorter.Close()
	var ranks []int64
	if asText {
		if err := in.keys.Replay(ctx, in.internInts); err != nil {
			return err
		}
		if err := memory.Check(2 * 8 * in.text.Len()); err != nil {
			return err
		}
		ranks = in.rank()
	}
	var records []uint64
	var arrival uint64
	err := in.keys.Replay(ctx, func(_ int, keys, isText []int64) error {
		if asText {
			if err := in.internInts(0, keys, isText); err != nil {
				return err
			}
		}
		records = records[:0]
		for _, key := range keys {
			if asText {
				key = ranks[key]
			}
			records = append(records, uint64(key)^sign, arrival)
			arrival++
		}
		return sorter.Add(records)
	})
	if err != nil {
		return err
	}
	var keys, arrivals []int64
	return sorter.Drain(ctx, func(records []uint64) error {
		keys, arrivals = keys[:0], arrivals[:0]
		for ; len(records) > 0; records = records[2:] {
			keys = append(keys, int64(records[0]^sign))
			arrivals = append(arrivals, int64(records[1]))
		}
		return fn(keys, arrivals)
	})
}

// internInts converts each integer among keys to decimal text, and replaces it with that text's index.
func (in *mergeInput) internInts(_ int, keys, isText []int64) (err error) {
	var digits [20]byte
	for i, key := range keys {
		if isText[i] == 0 {
			if keys[i], err = in.text.Add(strconv.AppendInt(digits[:0], key, 10)); err != nil {
				return err
			}
		}
	}
	return nil
}

// rank sets byRank, and returns its inverse.
func (in *mergeInput) rank() []int64 {
	in.byRank = make([]int64, in.text.Len())
	for i := range in.byRank {
		in.byRank[i] = int64(i)
	}
	slices.SortFunc(in.byRank, func(a, b int64) int { return bytes.Compare(in.text.At(a), in.text.At(b)) })
	ranks := make([]int64, len(in.byRank))
	for rank, i := range in.byRank {
		ranks[i] = int64(rank)
	}
	return ranks
}
