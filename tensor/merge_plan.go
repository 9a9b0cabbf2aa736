package tensor

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/spill"
)

// Filled rows may take fillBytes, or fillFactor times the others if that is more. A stray
// key would otherwise fill the disk.
const (
	fillBytes  = 4 << 30
	fillFactor = 100
)

// A mergePlan says where the rows go. A row's arrival is its place among all that were read.
type mergePlan struct {
	added               *spill.Pairs // key and arrival, in the order of the new rows
	replaced, replacing []int64      // stored rows, and the arrivals that replace them
	fill                []byte       // some elements of a filled row; nil if there is none

	last         int64 // the key last added, or the number of the last stored row
	firstMissing int64 // -1 if there is none
}

// plan applies the rules for duplicate and missing keys. It finds every fault before anything is written.
func (m *merger) plan() (*mergePlan, error) {
	p := &mergePlan{added: spill.NewPairs(m.opts.TempDir), last: m.old.Len() - 1, firstMissing: -1}
	var key int64
	arrival := int64(-1)
	err := m.input.sorted(m.old.keys.kind == textKeys, func(keys, arrivals []int64) error {
		return m.old.readErr(func() (err error) {
			for i := 0; err == nil && i < len(keys); i++ {
				switch {
				case arrival < 0:
				case keys[i] != key:
					err = m.planKey(p, key, arrival)
				case m.opts.Duplicates == RefuseDuplicates:
					err = errs.New(ErrDuplicateKey, "the key %s comes twice: in %s and in %s", m.formatKey(key), m.input.where(arrival), m.input.where(arrivals[i]))
				default:
					m.summary.Duplicates++
					if m.opts.Duplicates == KeepFirst {
						continue
					}
				}
				key, arrival = keys[i], arrivals[i]
			}
			return err
		})
	})
	if err == nil && arrival >= 0 {
		err = m.old.readErr(func() error { return m.planKey(p, key, arrival) })
	}
	if err == nil {
		err = m.planFill(p)
	}
	return p, err
}

func (m *merger) formatKey(key int64) string {
	if m.old.keys.kind == textKeys {
		return fmt.Sprintf("%.100q", m.input.textOf(key))
	}
	return strconv.FormatInt(key, 10)
}

// planKey plans the row that has won a key: it replaces a stored row, is dropped, or is added.
func (m *merger) planKey(p *mergePlan, key, arrival int64) error {
	t, stored := m.old, int64(-1)
	switch {
	case t.Len() == 0:
	case t.keys.kind == textKeys:
		stored = t.rowOfText(string(m.input.textOf(key)))
	default:
		stored = t.rowOfInt(key)
	}
	switch {
	case stored >= 0 && m.opts.Duplicates == RefuseDuplicates:
		return errs.New(ErrDuplicateKey, "the key %s, in %s, is already in %s", m.formatKey(key), m.input.where(arrival), t)
	case stored >= 0:
		m.summary.Duplicates++
		if m.opts.Duplicates == KeepLast {
			p.replaced = append(p.replaced, stored)
			p.replacing = append(p.replacing, arrival)
		}
		return nil
	case t.Keyed():
	case key < 0 || key == math.MaxInt64:
		return invalid("the key %d, in %s, cannot be the number of a row; such keys must be taken as sparse", key, m.input.where(arrival))
	case m.opts.Rows > 0 && key >= m.opts.Rows:
		return invalid("the key %d, in %s, lies past the %d rows that were asked for", key, m.input.where(arrival), m.opts.Rows)
	case key != p.last+1 && p.firstMissing < 0:
		p.firstMissing = p.last + 1
	}
	p.last = key
	return p.added.Add([]int64{key}, []int64{arrival})
}

// planFill works out the final number of rows, and the value for the rows that have no key.
func (m *merger) planFill(p *mergePlan) error {
	t, s, given := m.old, &m.summary, m.old.Len()+p.added.Len()
	rows := given
	if !t.Keyed() {
		rows = max(p.last+1, m.opts.Rows)
	}
	s.Added, s.Filled = rows-t.Len(), rows-given
	if p.firstMissing < 0 {
		p.firstMissing = p.last + 1
	}
	switch stride := max(t.stride, 1); {
	case m.opts.Rows > 0 && rows != m.opts.Rows:
		return invalid("the keys come to %d rows, not the %d that were asked for", rows, m.opts.Rows)
	case s.Filled == 0:
		return nil
	case m.opts.Missing != FillMissing:
		return errs.New(ErrMissingKey, "the key %d is missing (%d of those from 0 to %d are): take the keys as sparse, or fill the missing rows", p.firstMissing, s.Filled, rows-1)
	case s.Filled > fillBytes/stride && s.Filled/fillFactor > given:
		return invalid("%d rows would be filled around %d that have keys; the limit is %d GiB, or %d for each: take the keys as sparse", s.Filled, given, fillBytes>>30, fillFactor)
	}
	value, err := Array{DType: Float64, Data: Of([]float64{m.opts.Fill}).Data}.Cast(t.dtype)
	if err != nil {
		return invalid("the fill %v does not fit %v", m.opts.Fill, t.dtype)
	}
	p.fill = bytes.Repeat(value.Data, 1<<13)
	return nil
}
