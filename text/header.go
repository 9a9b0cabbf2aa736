package text

import (
	"maps"
	"slices"

	"github.com/ladle/ladle/internal/engine/pack"
	"github.com/ladle/ladle/store"
)

// A dataset is seven streams of bytes, each some chunks taken end to end.
const (
	tokenizerData = iota
	documentData
	documentIndex // for each, where it ends and how many windows there are up to it
	windowData
	windowIndex // for each, where it ends and its document
	editList    // for each stored document that has been retired, its number and that of its replacement, or -1
	idIndex     // the hash of an id and the number of its stored document; each chunk is sorted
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

	// DefaultOverlap says that the overlap was not given, and so follows the length.
	DefaultOverlap bool `msgpack:"default_overlap,omitempty"`
	// OpenEnds says that a span is left open at a window's edge which no other window covers; see label.
	OpenEnds bool `msgpack:"open_ends,omitempty"`
	// WordsKept says that every document that came with words has them stored.
	WordsKept bool `msgpack:"words_kept,omitempty"`
	// Indexed says that the index of ids has every stored id. NextID is then the id of the next document without one.
	Indexed bool  `msgpack:"indexed,omitempty"`
	NextID  int64 `msgpack:"next_id,omitempty"`

	Counts      []int64  `msgpack:"counts"`
	SpanClasses []string `msgpack:"span_classes,omitempty"`
	SpanCounts  []int64  `msgpack:"span_counts,omitempty"`

	Keep []int64 `msgpack:"keep"` // by stream; the last may be missing
	Add  []int64 `msgpack:"add"`
}

func (h *header) setSettings(s Settings) {
	h.MaxLength, h.Overlap, h.OverlapFrequency = int64(s.MaxLength), int64(s.Overlap), int64(s.OverlapFrequency)
	h.BILOU, h.FirstPiece, h.Ignore, h.MaskIgnored = s.BILOU, s.FirstPiece, s.Ignore, s.MaskIgnored
	h.PadID, h.Labels = int64(s.PadID), s.Labels
}

func (h *header) setCounts(c *Counts) {
	h.Counts, h.SpanCounts, h.SpanClasses = nil, nil, slices.Sorted(maps.Keys(c.Classes))
	for _, n := range c.numbers() {
		h.Counts = append(h.Counts, *n)
	}
	for _, class := range h.SpanClasses {
		h.SpanCounts = append(h.SpanCounts, c.Classes[class])
	}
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
