package edgefile

import (
	"math"

	"github.com/ladle/ladle/internal/format/table"
)

// measure is a kind of value that a row may have besides its ids.
type measure int

const (
	times measure = iota
	weights
)

var (
	measureNames = [2]string{"time", "weight"}
	measureFlags = [2]string{"‹time›", "‹weight›"}
)

func (j *job) timed() bool    { return j.info.Times != nil }
func (j *job) weighted() bool { return j.weights != nil }

// intColumn says where takeInts puts the integers of a measure.
func (j *job) intColumn(m measure) table.IntColumn {
	if m == times {
		return table.IntColumn{Values: j.whole, Max: math.MaxInt64}
	}
	return table.IntColumn{Values: j.weights.ints, Max: math.MaxInt64}
}

// takeInts fills up to room further rows of the batch from rows of integers, and returns their number.
func (j *job) takeInts(r *table.Reader, columns []table.IntColumn, room int) int {
	from := j.pending
	n, line := r.Ints(columns, from, from+room)
	if n == 0 {
		return 0
	}
	if j.timed() {
		j.info.Times.AddInts(j.whole[from:from+n], line)
		clear(j.rest[from : from+n])
	}
	if j.weighted() {
		for i, v := range j.weights.ints[from : from+n] {
			j.weights.values[from+i] = float64(v)
		}
	}
	return n
}

// setTime gives the next row of the batch its time.
func (j *job) setTime(text []byte, line int64) (err error) {
	j.whole[j.pending], j.rest[j.pending], err = j.info.Times.Parse(text, line)
	return err
}

// setWeight gives the next row of the batch its weight.
func (j *job) setWeight(text []byte, line int64) (err error) {
	j.weights.values[j.pending], err = j.weights.parse(text, line)
	return err
}

// finishMeasures makes the checks and the notes that need every time and weight.
func (j *job) finishMeasures() error {
	if j.timed() {
		j.info.Notes = append(j.info.Notes, j.info.Times.Notes()...)
	}
	if !j.weighted() {
		return nil
	}
	if line, err := j.weights.marks.Check(); err != nil {
		return table.Errorf(line, "the weight %w", err)
	}
	if note := j.weights.marks.Note(); note != "" {
		j.notef("%s", note)
	}
	if n := j.weights.vanishing; n > 0 {
		j.notef("%s too small for a float32, and will count as zero", plural(n, "weight is", "weights are"))
	}
	return nil
}
