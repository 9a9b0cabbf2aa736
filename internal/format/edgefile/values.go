package edgefile

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/timestamp"
)

// readValues sends an array of times or weights.
func (j *job) readValues(a *npy.Array, m measure) (err error) {
	if len(a.Shape) != 1 && (len(a.Shape) != 2 || a.Shape[1] != 1) {
		return fmt.Errorf("the array has the shape %v, and %ss need [N] or [N 1]", a.Shape, measureNames[m])
	}
	send := j.sendWeights
	if m == times {
		send = j.sendTimes
	}
	for first := int64(0); first < a.Len() && err == nil; first += batchLen {
		err = send(a, first, int(min(batchLen, a.Len()-first)))
	}
	return err
}

// sendWeights sends the next n elements of an array, of which the first has the given index.
func (j *job) sendWeights(a *npy.Array, first int64, n int) error {
	values := j.weights.values[:n]
	if err := a.Floats(values); err != nil {
		return err
	}
	for i, w := range values {
		var fault string
		if values[i], fault = j.weights.admit(w); fault != "" {
			return fmt.Errorf("element %d: the weight %v %s", first+int64(i), w, fault)
		}
	}
	return j.deliver(j.sink.Weights(values))
}

// sendTimes is sendWeights for times.
func (j *job) sendTimes(a *npy.Array, first int64, n int) (err error) {
	whole, rest, at := j.whole[:n], j.rest[:n], j.position(elementFlag|first)
	switch a.DType.Kind {
	case npy.Int, npy.Uint:
		err = a.Ints(whole)
		j.info.Times.AddInts(whole, at)
		clear(rest)
	case npy.Float:
		err = j.readFloatTimes(a, whole, rest, at)
	case npy.Datetime:
		err = j.readDatetimes(a, whole, rest, at)
	default:
		err = fmt.Errorf("the array has dtype %s, and times need integers, floats or datetime64", a.DType)
	}
	if err != nil {
		return err
	}
	return j.deliver(j.sink.Times(whole, rest))
}

// readFloatTimes takes each float for the shortest decimal that gives it back, which is what NumPy prints.
func (j *job) readFloatTimes(a *npy.Array, whole, rest []int64, at int64) error {
	floats := make([]float64, len(whole))
	err := a.Floats(floats)
	var text []byte
	for i := 0; i < len(floats) && err == nil; i++ {
		text = unambiguous(strconv.AppendFloat(text[:0], floats[i], 'f', -1, max(32, 8*a.DType.Size)))
		if math.Abs(floats[i]) >= npy.ExactBelow(a.DType.Size) {
			err = fmt.Errorf("the time %v is too large for %s to hold exactly; save the times as int64 or datetime64", floats[i], a.DType)
		} else {
			whole[i], rest[i], err = j.info.Times.Parse(text, at+int64(i))
		}
		if err != nil {
			return fmt.Errorf("element %d: %w", at%elementFlag+int64(i), err)
		}
	}
	return err
}

func (j *job) readDatetimes(a *npy.Array, whole, rest []int64, at int64) error {
	counts := npy.Array{Header: a.Header, Reader: a}
	counts.DType.Kind = npy.Int
	instant, err := a.DType.Instants()
	if err := cmp.Or(err, counts.Ints(whole)); err != nil {
		return err
	}
	for i, count := range whole {
		switch t, ok := instant(count); {
		case ok:
			whole[i], rest[i], err = j.info.Times.AddTime(t, at+int64(i))
		case count == npy.NaT:
			err = errors.New("missing time: found NaT")
		default:
			err = fmt.Errorf("the time %d in the unit %s %w", count, a.DType.Unit, timestamp.ErrRange)
		}
		if err != nil {
			return fmt.Errorf("element %d: %w", at%elementFlag+int64(i), err)
		}
	}
	return nil
}
