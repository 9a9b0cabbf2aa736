package replay

import (
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// A Batch is the result of a draw or of Get. It shares no memory with the file.
type Batch struct {
	// Version is one at which a View gives this batch again. It is 0 if the draw saw writes that
	// were not yet durable.
	Version store.Version
	IDs     []int64
	// Probability is that of each item in one independent draw.
	Probability, Weight []float64
	// Priority is set by Get, in the place of those two.
	Priority []float64
	// Fields has an array for each: [BatchSize, ...], or [BatchSize, Length, ...] for sequences. A field of any
	// length has the rows' values end to end, and its Offsets say where each starts and where the last ends.
	Fields  map[string]tensor.Array
	Offsets map[string][]int64
	// Filled is set by Get, for the fields that are filled in later. A row that lacks one reads NaN, 0 or nothing.
	Filled map[string][]bool

	// An n-step draw sets Steps to the number that each item has, and Discount to the factor of
	// its next value: Gamma to that power, or 0 if the episode terminated. A partial draw of
	// sequences sets only Steps.
	Steps    []int64
	Discount []float64
	// StepRewards has the shape [BatchSize, Steps, ...], with zeros after an item's last step.
	StepRewards tensor.Array
	// StepIDs has the id of every step of every sequence.
	StepIDs []int64
	// Goal has the GoalFields of each item's goal.
	Goal map[string]tensor.Array

	// Reserve, unless nil, is told about how many bytes the batch is to take, and can refuse them.
	Reserve func(bytes int64) error
	// Allocate, unless nil, gives the memory for each large array of Fields, which Reserve is then not told about.
	// The next draw does not touch that memory.
	Allocate func(bytes int64) ([]byte, error)

	arrays, goals []tensor.Array // by field
	offsets       [][]int64      // by field
	allocated     []int          // the fields whose arrays have memory from Allocate
	checked       int64          // the most bytes that were found to fit in memory
}

// drawBytes is about what a row of a batch takes besides its fields: its id, its weights and scratch.
const drawBytes = 64

// allocatedBytes is the size from which an array has its memory from Allocate.
const allocatedBytes = 256 << 10

func (b *Batch) allocates(bytes int64) bool { return b.Allocate != nil && bytes >= allocatedBytes }

// checkRoom checks that a batch of so many rows, with so many bytes of values, is within the limits and fits in memory.
// Allocate will be asked for some of those bytes.
func (b *Batch) checkRoom(rows, bytes, allocated int64) error {
	if rows > maxBatchRows || bytes > maxBatchBytes {
		return invalid("a batch of %d rows passes the limit of %d rows and %d GiB", rows, maxBatchRows, maxBatchBytes>>30)
	}
	bytes += rows * drawBytes
	if bytes > b.checked {
		if err := memory.Check(bytes); err != nil {
			return err
		}
		b.checked = bytes
	}
	if b.Reserve != nil {
		return b.Reserve(bytes - allocated)
	}
	return nil
}

func everyField(*placedField) bool { return true }

// reset sizes the batch for n items, reusing its memory. Only the wanted fields get arrays.
func (b *Batch) reset(l *layout, n int, o SampleOptions, wanted func(*placedField) bool) (err error) {
	for _, i := range b.allocated {
		b.arrays[i].Data = nil
	}
	b.allocated = nil
	var bytes, allocated int64
	var large []int
	rows := int64(n) * int64(max(o.Length, 1))
	for i := range l.fields {
		f := &l.fields[i]
		if !wanted(f) {
			continue
		}
		bytes += f.size
		if !f.ragged && b.allocates(rows*f.size) {
			allocated += rows * f.size
			large = append(large, i)
		}
	}
	if o.StepRewards {
		bytes += int64(o.Steps) * l.reward.size
	}
	if err := b.checkRoom(rows, rows*bytes, allocated); err != nil {
		return err
	}
	b.IDs = sized(b.IDs, n)
	b.Probability = sized(b.Probability, n)
	b.Weight = sized(b.Weight, n)
	b.Priority = b.Priority[:0]
	b.Steps = b.Steps[:0]
	if o.Steps > 0 || o.Partial {
		b.Steps = sized(b.Steps, n)
	}
	b.Discount = sized(b.Discount, n*min(o.Steps, 1))
	b.StepIDs = sized(b.StepIDs, n*o.Length)
	if !o.StepRewards {
		b.StepRewards = tensor.Array{}
	} else if err := b.StepRewards.Reset(l.reward.DType, int64(n), append(tensor.Shape{int64(o.Steps)}, l.reward.Shape...)); err != nil {
		return err
	}
	clear(b.StepRewards.Data)
	if b.Fields == nil {
		b.Fields = make(map[string]tensor.Array, len(l.fields))
	}
	clear(b.Fields)
	clear(b.Goal)
	clear(b.Offsets)
	clear(b.Filled)
	b.arrays = sized(b.arrays, len(l.fields))
	b.allocated = large
	for _, i := range large {
		if b.arrays[i].Data, err = b.Allocate(rows * l.fields[i].size); err != nil {
			return err
		}
	}
	return l.resetArrays(b.Fields, b.arrays, n, o.Length, wanted)
}

// resetArrays sizes the array of each wanted field for n items of some length, and names it.
func (l *layout) resetArrays(named map[string]tensor.Array, arrays []tensor.Array, n, length int, wanted func(*placedField) bool) error {
	for i := range l.fields {
		f := &l.fields[i]
		if !wanted(f) || f.ragged {
			continue
		}
		shape := f.Shape
		if length > 0 {
			shape = append(tensor.Shape{int64(length)}, shape...)
		}
		if err := arrays[i].Reset(f.DType, int64(n), shape); err != nil {
			return err
		}
		named[f.Name] = arrays[i]
	}
	return nil
}
