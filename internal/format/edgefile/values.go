package edgefile

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/timestamp"
)

// sendFunc sends the next n elements of an array to the sink. The first of them has the index at.
type sendFunc func(n int, at int64) error

// readValues sends an array of times or weights.
func (j *job) readValues(a npy.Array, m measure) error {
	if len(a.Shape) != 1 && (len(a.Shape) != 2 || a.Shape[1] != 1) {
		return fmt.Errorf("the array has the shape %v, and %ss need [N] or [N 1]", a.Shape, measureNames[m])
	}
	start := j.weightSender
	if m == times {
		start = j.timeSender
	}
	send, err := start(a)
	if err != nil {
		return err
	}
	for at := int64(0); at < a.Len(); at += batchLen {
		if err := send(int(min(batchLen, a.Len()-at)), at); err != nil {
			return err
		}
	}
	return npy.ExpectEnd(a)
}

func (j *job) weightSender(a npy.Array) (sendFunc, error) {
	r, err := npy.NewFloatReader(a, a.DType)
	return func(n int, at int64) error {
		values := j.weights.values[:n]
		if err := r.Read(values); err != nil {
			return err
		}
		for i, w := range values {
			var fault string
			if values[i], fault = j.weights.admit(w); fault != "" {
				return fmt.Errorf("element %d: the weight %v %s", at+int64(i), w, fault)
			}
		}
		return j.deliver(j.sink.Weights(values))
	}, err
}

// fillFunc reads the next times of an array. The first of them has the position at.
type fillFunc func(whole, rest []int64, at int64) error

func (j *job) timeSender(a npy.Array) (send sendFunc, err error) {
	var fill fillFunc
	switch a.DType.Kind {
	case npy.Int, npy.Uint:
		fill, err = intTimes(a, j.info.Times)
	case npy.Float:
		fill, err = floatTimes(a, j.info.Times)
	case npy.Datetime:
		fill, err = datetimes(a, j.info.Times)
	default:
		err = fmt.Errorf("the array has dtype %s, and times need integers, floats or datetime64", a.DType)
	}
	return func(n int, at int64) error {
		if err := fill(j.whole[:n], j.rest[:n], j.position(elementFlag|at)); err != nil {
			return err
		}
		return j.deliver(j.sink.Times(j.whole[:n], j.rest[:n]))
	}, err
}

func intTimes(a npy.Array, c *timestamp.Column) (fillFunc, error) {
	r, err := npy.NewIntReader(a, a.DType)
	return func(whole, rest []int64, at int64) error {
		if err := r.Read(whole); err != nil {
			return err
		}
		c.AddInts(whole, at)
		clear(rest)
		return nil
	}, err
}

// floatTimes takes each float for the shortest decimal that gives it back, which is what NumPy prints.
func floatTimes(a npy.Array, c *timestamp.Column) (fillFunc, error) {
	r, err := npy.NewFloatReader(a, a.DType)
	floats, bits, exactBelow := make([]float64, batchLen), max(32, 8*a.DType.Size), a.DType.ExactBelow()
	var text []byte
	return func(whole, rest []int64, at int64) error {
		if err := r.Read(floats[:len(whole)]); err != nil {
			return err
		}
		for i, f := range floats[:len(whole)] {
			index := (at + int64(i)) % elementFlag
			if math.Abs(f) >= exactBelow {
				return fmt.Errorf("element %d: the time %v is too large for %s to hold exactly; save the times as int64 or datetime64", index, f, a.DType)
			}
			text = unambiguous(strconv.AppendFloat(text[:0], f, 'f', -1, bits))
			var err error
			if whole[i], rest[i], err = c.Parse(text, at+int64(i)); err != nil {
				return fmt.Errorf("element %d: %w", index, err)
			}
		}
		return nil
	}, err
}

func datetimes(a npy.Array, c *timestamp.Column) (fillFunc, error) {
	instant, unitErr := a.DType.Instants()
	r, err := npy.NewIntReader(a, npy.DType{Kind: npy.Int, Size: a.DType.Size, BigEndian: a.DType.BigEndian})
	return func(whole, rest []int64, at int64) error {
		if err := r.Read(whole); err != nil {
			return err
		}
		for i, element := range whole {
			var err error
			switch t, ok := instant(element); {
			case ok:
				whole[i], rest[i], err = c.AddTime(t, at+int64(i))
			case element == npy.NaT:
				err = fmt.Errorf("%w: found NaT", timestamp.ErrMissing)
			default:
				err = fmt.Errorf("the time %d in the unit %s %w", element, a.DType.Unit, timestamp.ErrRange)
			}
			if err != nil {
				return fmt.Errorf("element %d: %w", (at+int64(i))%elementFlag, err)
			}
		}
		return nil
	}, errors.Join(unitErr, err)
}
