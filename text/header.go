package text

import (
	"maps"
	"slices"

	"github.com/ladle/ladle/internal/engine/pack"
	"github.com/ladle/ladle/store"
)

// A dataset is five streams of bytes, each some chunks taken end to end.
const (
	tokenizerData = iota
	documentData
	documentIndex // for each, where it ends and how many windows there are up to it
	windowData
	windowIndex // for each, where it ends and its document
	streams
)

const entryBytes = 16 // of an index

// A header is a record, or a manifest if it keeps no chunk. All but its chunks are as they are after it.
type header struct {
	MaxLength        int64    `msgpack:"max_length"`
	Overlap          int64    `msgpack:"overlap,omitempty"`
	OverlapFrequency int64    `msgpack:"overlap_frequency,omitempty"`
	BILOU            bool     `msgpack:"bilou,omitempty"`
	FirstPiece       bool     `msgpack:"first_piece,omitempty"`
	Ignore           []string `msgpack:"ignore,omitempty"`
	MaskIgnored      bool     `msgpack:"mask_ignored,omitempty"`
	PadID            int64    `msgpack:"pad_id,omitempty"`
	Labels           []string `msgpack:"labels"`
	FixedLabels      bool     `msgpack:"fixed_labels,omitempty"`
	Classes          []string `msgpack:"classes,omitempty"`
	TextIDs          bool     `msgpack:"text_ids,omitempty"`

	Counts      []int64  `msgpack:"counts"`
	SpanClasses []string `msgpack:"span_classes,omitempty"`
	SpanCounts  []int64  `msgpack:"span_counts,omitempty"`

	Keep [streams]int64 `msgpack:"keep"`
	Add  [streams]int64 `msgpack:"add"`
}

func newHeader(s Settings, c *Counts) header {
	h := header{
		MaxLength: int64(s.MaxLength), Overlap: int64(s.Overlap), OverlapFrequency: int64(s.OverlapFrequency), BILOU: s.BILOU,
		FirstPiece: s.FirstPiece, Ignore: s.Ignore, MaskIgnored: s.MaskIgnored, PadID: int64(s.PadID), Labels: s.Labels,
		SpanClasses: slices.Sorted(maps.Keys(c.Classes)),
	}
	for _, n := range c.numbers() {
		h.Counts = append(h.Counts, *n)
	}
	for _, class := range h.SpanClasses {
		h.SpanCounts = append(h.SpanCounts, c.Classes[class])
	}
	return h
}

func (h *header) settings() Settings {
	return Settings{
		MaxLength: int(h.MaxLength), Overlap: int(h.Overlap), OverlapFrequency: int(h.OverlapFrequency), BILOU: h.BILOU,
		FirstPiece: h.FirstPiece, Ignore: h.Ignore, MaskIgnored: h.MaskIgnored, PadID: int32(h.PadID), Labels: h.Labels,
	}.clone()
}

func (h *header) counts() (c Counts) {
	for i, n := range c.numbers() {
		if i < len(h.Counts) {
			*n = h.Counts[i]
		}
	}
	c.Classes = map[string]int64{}
	for i, class := range h.SpanClasses[:min(len(h.SpanClasses), len(h.SpanCounts))] {
		c.Classes[class] = h.SpanCounts[i]
	}
	return c
}

func (h *header) entry(chunks []store.Chunk) (store.Entry, error) {
	data, err := pack.Marshal(h)
	return store.Entry{Data: data, Chunks: chunks}, err
}
