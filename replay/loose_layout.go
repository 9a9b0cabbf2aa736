package replay

import (
	"cmp"
	"math"
	"unicode/utf8"

	"github.com/ladle/ladle/tensor"
)

// A looseLayout is the part of a layout that only rollouts have.
type looseLayout struct {
	loose      bool
	ragged     []*placedField
	sameLength [][]*placedField
	group      *placedField // nil without groups
	maxDraws   uint32
}

// placeLoosely lays out the stored row, and checks the rules for rollouts.
func (l *layout) placeLoosely() error {
	if l.Episodes != nil {
		return invalid("steps of episodes go with no field of any length, no group, no limit on draws and no field that is filled in later; " +
			"store each whole episode as one row, and give no field a role")
	}
	for i := range l.fields {
		f := &l.fields[i]
		f.offset = l.rowBytes
		if f.ragged {
			l.rowBytes += spanBytes
			l.ragged = append(l.ragged, f)
		} else {
			l.rowBytes += f.size
		}
	}
	if l.Rollouts == nil {
		return nil
	}
	if n := l.Rollouts.MaxDraws; n < 0 || n > math.MaxInt32 {
		return invalid("‹max_draws› must be from 1 to %d, not %d", math.MaxInt32, n)
	}
	l.maxDraws = uint32(l.Rollouts.MaxDraws)
	return cmp.Or(l.assignLater(), l.assignSameLength(), l.assignGroup())
}

func (l *layout) assignLater() error {
	names := l.Rollouts.Later
	if len(names) > maxLater || len(names) >= len(l.fields) {
		return invalid("at most %d fields can be filled in later, and not all", maxLater)
	}
	for i, name := range names {
		f, err := l.field(name)
		if err != nil {
			return err
		}
		f.laterBit = 1 << i
	}
	return nil
}

func (l *layout) assignSameLength() error {
	for _, names := range l.Rollouts.SameLength {
		var set []*placedField
		for _, name := range names {
			f, err := l.field(name)
			if err != nil {
				return err
			}
			if !f.ragged || f.IsText() || len(names) < 2 {
				return invalid("‹same_length› takes two or more arrays of any length, not just %v", f)
			}
			set = append(set, f)
		}
		l.sameLength = append(l.sameLength, set)
	}
	return nil
}

// lengthIn returns the length of a ragged field in a stored row.
func (f *placedField) lengthIn(row []byte) int64 { return spanAt(row[f.offset:]).size / f.size }

// raggedBytes is the size of the ragged values of the rows from lo up to hi.
func (l *layout) raggedBytes(in columns, lo, hi int64) (bytes int64) {
	for _, f := range l.ragged {
		if c := in[f.index]; !c.absent {
			bytes += min(c.offsets[hi]-c.offsets[lo], maxBatchBytes) * f.size
		}
	}
	return bytes
}

// checkRowSizes checks the sizes of n rows by their offsets. first is the number of the first, for messages.
func (l *layout) checkRowSizes(in columns, n, first int64) error {
	for i := int64(0); i < n && len(l.ragged) > 0; i++ {
		if l.rowBytes+l.raggedBytes(in, i, i+1) > maxRowBytes {
			return invalid("row %d passes the limit of %d MiB", first+i, maxRowBytes>>20)
		}
	}
	return nil
}

// checkRagged checks the sizes, the lengths and the text of n rows.
func (l *layout) checkRagged(in columns, n, first int64) error {
	if err := l.checkLater(in, n, first); err != nil {
		return err
	}
	for i := int64(0); i < n && len(l.ragged) > 0; i++ {
		for _, f := range l.ragged {
			if f.IsText() && in.has(f, i) && !utf8.Valid(in.raggedValue(f, i)) {
				return invalid("in row %d, the field %q is not UTF-8", first+i, f.Name)
			}
		}
		length := func(f *placedField) (int64, bool) {
			if !in.has(f, i) {
				return 0, false
			}
			return int64(len(in.raggedValue(f, i))) / f.size, true
		}
		if err := l.checkLengths("row", first+i, length); err != nil {
			return err
		}
	}
	return l.checkRowSizes(in, n, first)
}

// checkLater refuses NaN for a number that is filled in later, since that is what a missing one reads as.
func (l *layout) checkLater(in columns, n, first int64) error {
	for k := range l.fields {
		f := &l.fields[k]
		if f.laterBit == 0 || f.ragged || !f.DType.IsFloat() || f.size != int64(f.DType.Size()) || in[k].absent {
			continue
		}
		numbers, _ := tensor.Array{DType: f.DType, Shape: tensor.Shape{n}, Data: in[k].data}.Cast(tensor.Float64) // every float fits
		values, _ := tensor.Values[float64](numbers)
		for i, value := range values {
			if math.IsNaN(value) && in.has(f, int64(i)) {
				return invalid("in row %d, the field %q is NaN; add a row that is to get it later without that field", first+int64(i), f.Name)
			}
		}
	}
	return nil
}

// checkLengths checks that the fields which must be equally long are so in one row, as far as it has them.
func (l *layout) checkLengths(noun string, number int64, length func(*placedField) (int64, bool)) error {
	for _, set := range l.sameLength {
		var first *placedField
		var want int64
		for _, f := range set {
			switch n, has := length(f); {
			case has && first == nil:
				first, want = f, n
			case has && n != want:
				return invalid("in %s %d, %q has the length %d and %q has %d, but they must be equally long", noun, number, first.Name, want, f.Name, n)
			}
		}
	}
	return nil
}
