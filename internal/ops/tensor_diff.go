package ops

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/tensor"
)

// A TensorDiff says how a tensor has changed.
type TensorDiff struct {
	Before TensorSummary `json:"before"`
	After  TensorSummary `json:"after"`
	// ChangedRows counts the rows that both tensors have and that differ. It is 0 if their dtypes or row shapes
	// differ. FirstRows has the numbers of the first few.
	ChangedRows int64   `json:"changed_rows"`
	FirstRows   []int64 `json:"first_rows"`
	OtherKeys   bool    `json:"other_keys"`
	// These are of the floats in the changed rows, as in tensor.Difference.
	BecameNaN      int64   `json:"became_nan,omitempty"`
	BecameInfinite int64   `json:"became_infinite,omitempty"`
	LargestChange  float64 `json:"largest_change,omitempty"`
}

func diffTensors(ctx context.Context, before, after *tensor.Tensor) (Detail, error) {
	d, err := compareTensors(ctx, before, after, "")
	if d == nil {
		return nil, err
	}
	return d, nil
}

// compareTensors returns nil if they are the same.
func compareTensors(ctx context.Context, before, after *tensor.Tensor, name string) (*TensorDiff, error) {
	diff, err := tensor.Diff(ctx, before, after)
	d := &TensorDiff{
		Before: summarizeTensor(before, name), After: summarizeTensor(after, name),
		ChangedRows: diff.Rows, FirstRows: orEmpty(diff.First), OtherKeys: diff.Keys,
		BecameNaN: diff.NaN, BecameInfinite: diff.Infinite, LargestChange: diff.LargestChange,
	}
	if err != nil || d.Summary() == "" {
		return nil, err
	}
	return d, nil
}

// Summary implements Detail.
func (d *TensorDiff) Summary() string {
	var parts []string
	if before, after := d.Before.Words(), d.After.Words(); before != after {
		parts = append(parts, before+" -> "+after)
	} else if d.Before.Numbering != d.After.Numbering {
		parts = append(parts, "now in the "+d.After.Numbering+" numbering")
	}
	if d.ChangedRows > 0 {
		parts = append(parts, plural.Count(d.ChangedRows, "row")+" changed")
	}
	if d.OtherKeys {
		parts = append(parts, "other keys")
	}
	return strings.Join(parts, "; ")
}

// Lines implements Detail.
func (d *TensorDiff) Lines() []string {
	if d.ChangedRows == 0 {
		return nil
	}
	line := "rows " + strings.Trim(tensor.Shape(d.FirstRows).String(), "[]")
	if d.ChangedRows > int64(len(d.FirstRows)) {
		line += ", ..."
	}
	return append([]string{line}, d.floatChanges()...)
}

// floatChanges says what has happened to the values of a float tensor, the worst first.
func (d *TensorDiff) floatChanges() (parts []string) {
	if d.BecameNaN > 0 {
		parts = append(parts, plural.Count(d.BecameNaN, "value")+" became NaN")
	}
	if d.BecameInfinite > 0 {
		parts = append(parts, plural.Count(d.BecameInfinite, "value")+" became infinite")
	}
	if d.LargestChange > 0 {
		label := "largest change"
		if len(parts) > 0 {
			label = "largest finite change"
		}
		parts = append(parts, fmt.Sprintf("%s %.4g", label, d.LargestChange))
	}
	return parts
}

// A GroupDiff says which tensors of a group have changed.
type GroupDiff struct {
	Added         []string      `json:"added"`
	Removed       []string      `json:"removed"`
	Changed       []*TensorDiff `json:"changed"`
	OtherMetadata bool          `json:"other_metadata"`
}

func diffGroups(ctx context.Context, before, after *tensor.Group) (Detail, error) {
	lacking := func(of, in *tensor.Group) []string {
		return slices.DeleteFunc(of.Names(), func(name string) bool {
			t, _ := in.Tensor(name)
			return t != nil
		})
	}
	d := &GroupDiff{
		Added: lacking(after, before), Removed: lacking(before, after), Changed: []*TensorDiff{},
		OtherMetadata: !maps.Equal(before.Metadata(), after.Metadata()),
	}
	for _, name := range after.Names() {
		was, _ := before.Tensor(name)
		now, _ := after.Tensor(name)
		if was != nil {
			change, err := compareTensors(ctx, was, now, name)
			if err != nil {
				return nil, err
			}
			if change != nil {
				d.Changed = append(d.Changed, change)
			}
		}
	}
	if len(d.Lines()) == 0 {
		return nil, nil
	}
	return d, nil
}

// Summary implements Detail.
func (d *GroupDiff) Summary() string {
	summary := fmt.Sprintf("tensors +%d -%d, %d changed", len(d.Added), len(d.Removed), len(d.Changed))
	broken := 0
	for _, change := range d.Changed {
		if change.BecameNaN+change.BecameInfinite > 0 {
			broken++
		}
	}
	if broken > 0 {
		summary += fmt.Sprintf(", %d with new NaN or infinite values", broken)
	}
	return summary
}

// Lines implements Detail.
func (d *GroupDiff) Lines() (lines []string) {
	for _, name := range d.Added {
		lines = append(lines, "+ "+name)
	}
	for _, name := range d.Removed {
		lines = append(lines, "- "+name)
	}
	for _, change := range d.Changed {
		parts := append([]string{change.Summary()}, change.floatChanges()...)
		lines = append(lines, "~ "+change.After.Name+": "+strings.Join(parts, "; "))
	}
	if d.OtherMetadata {
		lines = append(lines, "other metadata")
	}
	return lines
}
