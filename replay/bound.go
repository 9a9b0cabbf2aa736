package replay

import "math"

// A boundColumn has each row's value of an integer field, for the draws that bound it.
type boundColumn struct {
	upTo   int64   // the rows from this position on have not been read
	values []int64 // by slot
}

// readBound brings the column of a field up to date, unless f is nil.
func (s *state) readBound(f *placedField) error {
	if f == nil {
		return nil
	}
	if s.bounds[f] == nil {
		if s.bounds == nil {
			s.bounds = map[*placedField]*boundColumn{}
		}
		s.bounds[f] = new(boundColumn)
	}
	c := s.bounds[f]
	c.values = extend(c.values, s.slotsInUse(), s.ring)
	return s.object.Read(func() error {
		for c.upTo = max(c.upTo, s.rows.first); c.upTo < s.rows.count; c.upTo++ {
			switch {
			case !s.isLive(c.upTo):
			case s.loose:
				c.values[s.slot(c.upTo)] = f.signedIn(s.looseRow(c.upTo))
			default:
				c.values[s.slot(c.upTo)] = f.signedIn(s.row(c.upTo))
			}
		}
		return nil
	})
}

// signedIn reads a field of one integer from a stored row. An unsigned one that int64 cannot hold becomes the largest
// that it can.
func (f *placedField) signedIn(row []byte) int64 {
	n, spare := integer(row[f.offset:][:f.size]), 64-8*f.size
	if !f.DType.IsSigned() {
		return int64(min(n, math.MaxInt64))
	}
	return int64(n<<spare) >> spare
}
