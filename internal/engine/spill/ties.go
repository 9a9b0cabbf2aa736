package spill

import (
	"cmp"
	"slices"
)

// compare orders two records by key, and then by the words that break ties.
func (s *Sorter) compare(a, b []uint64) int {
	order := cmp.Compare(a[0]>>s.Shift, b[0]>>s.Shift)
	for i := 1; order == 0 && i <= s.Ties; i++ {
		order = cmp.Compare(a[i], b[i])
	}
	return order
}

// A tie is the words that order one record among those of its key.
type tie struct {
	first, second uint64
	at            int
}

// breakTies sorts each group of records with equal keys. spare is scratch of the same length as records.
func (s *Sorter) breakTies(records, spare []uint64) {
	w := s.Width
	for len(records) > 0 {
		end, sorted := w, true
		for key := records[0] >> s.Shift; end < len(records) && records[end]>>s.Shift == key; end += w {
			sorted = sorted && (records[end-w+1] < records[end+1] || s.compare(records[end-w:], records[end:]) <= 0)
		}
		if !sorted {
			s.sortGroup(records[:end], spare[:end])
		}
		records = records[end:]
	}
}

func (s *Sorter) sortGroup(group, spare []uint64) {
	s.ties = s.ties[:0]
	for at := 0; at < len(group); at += s.Width {
		s.ties = append(s.ties, tie{first: group[at+1], second: group[at+s.Ties], at: at})
	}
	slices.SortFunc(s.ties, func(a, b tie) int {
		switch {
		case a.first != b.first:
			return cmp.Compare(a.first, b.first)
		case a.second != b.second:
			return cmp.Compare(a.second, b.second)
		}
		return a.at - b.at
	})
	copy(spare, group)
	for _, t := range s.ties {
		group = group[copy(group, spare[t.at:t.at+s.Width]):]
	}
}
