package replay

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/ladle/ladle/store"
)

const (
	maxTop  = 1 << 16
	maxBins = 16
)

// Stats describes a buffer.
type Stats struct {
	// Version is 0 if there are writes that are not yet durable.
	Version store.Version
	// Added counts the rows that have been dropped too.
	Len, Added int64
	// OldestID and NewestID are -1 in an empty buffer.
	OldestID, NewestID int64
	// RowBytes is what a row takes in the file, on average and without what is derived.
	RowBytes int64
	// Episodes counts the episodes that have a row in the buffer, and Open those of them that may still continue.
	Episodes, Open int64
	// Groups counts the groups that have all their rows, and OpenGroups the others. Unfilled counts the rows that
	// lack a field.
	Groups, OpenGroups, Unfilled int64

	// These describe the priorities as they were given. Largest is the largest that the buffer has ever had.
	Min, Mean, Max, Largest float64
	// Bins has the priorities in ranges that grow by a common factor, after one for any zeros.
	Bins []Bin
	// Top is in order of priority, and then of age.
	Top []Item
}

// A Bin counts the priorities from Low up to High, which only the last includes.
type Bin struct {
	Low, High float64
	Count     int64
	// Probability is that of drawing one of them.
	Probability float64
}

// An Item is a row's id, with its priority and its probability in a draw of single rows.
type Item struct {
	ID                    int64
	Priority, Probability float64
}

func (s *state) stats(top int) (Stats, error) {
	if top < 0 || top > maxTop {
		return Stats{}, invalid("the number of top items must be from 0 to %d, not %d", maxTop, top)
	}
	out := Stats{Len: s.len(), Added: s.rows.count, OldestID: -1, NewestID: -1, RowBytes: s.rowBytes, Largest: s.maxSeen}
	if s.len() == 0 {
		return out, nil
	}
	out.OldestID = s.idOf(s.rows.first)
	newest := s.rows.count - 1
	for !s.isLive(newest) {
		newest--
	}
	out.NewestID = s.idOf(newest)
	if s.loose {
		out.RowBytes = s.liveBytes / s.len()
	} else {
		out.RowBytes += (s.values.count - s.values.first) / s.len()
	}
	out.Unfilled = s.unfilled
	for _, groups := range s.openGroups {
		out.OpenGroups += int64(len(groups))
	}
	out.Groups = int64(len(s.groups)) - out.OpenGroups
	out.Min = math.Inf(1)
	for _, w := range s.successors {
		if w == 0 {
			out.Open++
		}
		if w == 0 || w&closedFlag != 0 {
			out.Episodes++
		}
	}
	least, total := math.Inf(1), 0.0
	for _, p := range s.priorities {
		if p == gone {
			continue
		}
		out.Min = min(out.Min, p)
		out.Max = max(out.Max, p)
		out.Mean += p
		if p > 0 {
			least = min(least, p)
		}
		total += pow(p+s.Epsilon, s.Alpha)
	}
	out.Mean /= float64(s.len())
	probability := func(p float64) float64 { return pow(p+s.Epsilon, s.Alpha) / cmp.Or(total, 1) }
	out.Bins = binsBetween(out.Min, least, out.Max)
	out.Top = s.top(top)
	for _, p := range s.priorities {
		if p == gone {
			continue
		}
		bin := &out.Bins[sort.Search(len(out.Bins), func(i int) bool { return out.Bins[i].Low > p })-1]
		bin.Count, bin.Probability = bin.Count+1, bin.Probability+probability(p)
	}
	for i := range out.Top {
		out.Top[i].Probability = probability(out.Top[i].Priority)
	}
	return out, nil
}

// binsBetween makes the empty bins, given the smallest priority, the smallest above zero, and the largest.
func binsBetween(lowest, least, largest float64) (bins []Bin) {
	if lowest == 0 {
		bins = append(bins, Bin{})
	}
	if largest == 0 {
		return bins
	}
	from, to := math.Log2(least), math.Log2(largest)
	n := min(maxBins, max(1, math.Ceil(4*(to-from))))
	for i, low := 1.0, least; i <= n; i++ {
		high := largest
		if i < n {
			high = math.Exp2(from + (to-from)*i/n)
		}
		bins = append(bins, Bin{Low: low, High: high})
		low = high
	}
	return bins
}

func (s *state) top(n int) (items []Item) {
	floor := float64(gone) // what an item must beat
	trim := func() {
		slices.SortFunc(items, func(a, b Item) int { return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.ID, b.ID)) })
		items = items[:min(n, len(items))]
	}
	for position := s.rows.first; n > 0 && position < s.rows.count; position++ {
		if p := s.priorities[s.slot(position)]; p > floor {
			items = append(items, Item{ID: s.idOf(position), Priority: p})
			if len(items) == 2*n {
				trim()
				floor = items[n-1].Priority
			}
		}
	}
	trim()
	return items
}
