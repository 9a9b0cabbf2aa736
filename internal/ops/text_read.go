package ops

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/format/tensorfile"
	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/store/loader"
	"github.com/ladle/ladle/tensor"
	"github.com/ladle/ladle/text"
)

// TextRef names a dataset at a version or tag, or at the newest if At is empty.
type TextRef struct {
	Name string
	At   string
	Part *TextPart // nil for all of it
}

// A TextPart is a text.Split.
type TextPart struct {
	Seed     uint64
	From, To float64
}

// withText runs fn on the dataset, with the version that it is read at.
func withText[T any](call *Call, ref TextRef, fn func(*text.Dataset, store.Version) (*T, error)) (*T, error) {
	o, err := openNamed(call, ref.At, ref.Name, text.Open)
	if err != nil {
		return nil, err
	}
	defer o.release()
	d := o.object
	if ref.Part != nil {
		if d, err = d.Part(context.Background(), text.Split(*ref.Part)); err != nil {
			return nil, err
		}
	}
	return fn(d, o.version)
}

func summarizeText(d *text.Dataset) (string, error) {
	return plural.Count(d.Counts().Documents, "document") + ", " + plural.Count(d.Len(), "window"), nil
}

// TextStatsReply has the counts of all the imports into a dataset, and its settings.
type TextStatsReply struct {
	Version store.Version `json:"version"`
	Name    string        `json:"name"`
	TextCounts
	TextSettings
}

// TextStats describes a dataset. It reads no text, unless it is of a part.
func TextStats(ctx context.Context, call *Call, req TextRef) (*TextStatsReply, error) {
	return withText(call, req, func(d *text.Dataset, version store.Version) (*TextStatsReply, error) {
		counts, err := d.CountAll(ctx)
		return &TextStatsReply{version, req.Name, TextCounts(counts), settingsOf(d)}, err
	})
}

// TextDescribeReply has a dataset's size and settings.
type TextDescribeReply struct {
	Version   store.Version `json:"version"`
	Documents int64         `json:"documents"`
	Windows   int64         `json:"windows"`
	TextSettings
}

// TextDescribe is TextStats without what takes long to count in a part.
func TextDescribe(_ context.Context, call *Call, req TextRef) (*TextDescribeReply, error) {
	return withText(call, req, func(d *text.Dataset, version store.Version) (*TextDescribeReply, error) {
		return &TextDescribeReply{version, d.Counts().Documents, d.Len(), settingsOf(d)}, nil
	})
}

// TextTokenizerRequest writes a dataset's tokenizer.json, or nothing if it has none.
type TextTokenizerRequest struct {
	TextRef
	Output io.Writer `wire:"-"`
}

// TextTokenizerReply has the size of that.
type TextTokenizerReply struct {
	Version store.Version `json:"version"`
	Bytes   int           `json:"bytes"`
}

// TextTokenizer writes a dataset's tokenizer.
func TextTokenizer(_ context.Context, call *Call, req TextTokenizerRequest) (*TextTokenizerReply, error) {
	return withText(call, req.TextRef, func(d *text.Dataset, version store.Version) (*TextTokenizerReply, error) {
		data, err := d.TokenizerJSON()
		if err == nil {
			_, err = req.Output.Write(data)
		}
		return &TextTokenizerReply{version, len(data)}, err
	})
}

// TextShowRequest asks for some documents by number or by id, or else for the first Limit.
type TextShowRequest struct {
	TextRef
	Documents []int64
	IDs       wire.IntsOrTexts
	Limit     int64
	Tokens    bool // also give their windows
	// Predictions names stored ones to give with the documents.
	Predictions string
	// Chunk, unless it is nil, chooses one of each document's windows for Tokens.
	Chunk *int64
	// Length, unless it is 0, is the most code points to give of each text, from Start on.
	Start, Length int
}

// SetDefaults implements wire.Defaulter.
func (r *TextShowRequest) SetDefaults() { r.Limit = 5 }

// TextShowReply has the documents.
type TextShowReply struct {
	Version   store.Version  `json:"version"`
	Labels    []string       `json:"labels"`
	Documents []TextDocument `json:"documents"`
}

// A TextDocument is a record as it was imported.
type TextDocument struct {
	Document    int64          `json:"document"`
	ID          string         `json:"id"`
	Text        string         `json:"text"`
	Spans       []TextSpan     `json:"spans"`
	FirstWindow int64          `json:"first_window"`
	NumWindows  int64          `json:"num_windows"`
	Windows     []TextWindow   `json:"windows,omitempty"`
	Predicted   *TextPredicted `json:"predicted,omitempty"`
	Excerpt     *TextExcerpt   `json:"excerpt,omitempty"`
}

func documentOf(i int64, doc text.Document) TextDocument {
	return TextDocument{Document: i, ID: doc.ID, Text: doc.Text, Spans: spansOf(doc.Spans), FirstWindow: doc.FirstWindow, NumWindows: doc.Windows}
}

// A TextSpan is a text.Span.
type TextSpan struct {
	Start int    `json:"start"`
	End   int    `json:"end"`
	Class string `json:"class"`
	Text  string `json:"text"`
}

func spansOf(spans []text.Span) []TextSpan {
	all := []TextSpan{}
	for _, s := range spans {
		all = append(all, TextSpan(s))
	}
	return all
}

// A TextWindow has its tokens as the vocabulary writes them, or as their ids if there is no vocabulary.
type TextWindow struct {
	Tokens   []string   `json:"tokens"`
	InputIDs []int64    `json:"input_ids"`
	Labels   []int64    `json:"labels"`
	Offsets  [][2]int64 `json:"offsets"`
}

// maxShownBytes bounds a reply of documents.
const maxShownBytes = 1 << 30

// TextShow reads documents.
func TextShow(ctx context.Context, call *Call, req TextShowRequest) (*TextShowReply, error) {
	if req.Start < 0 || req.Length < 0 {
		return nil, invalid("start and length cannot be negative")
	}
	return withText(call, req.TextRef, func(d *text.Dataset, version store.Version) (*TextShowReply, error) {
		reply := &TextShowReply{Version: version, Labels: d.Settings().Labels, Documents: []TextDocument{}}
		size := 0
		for _, id := range req.IDs.AsTexts() {
			i, err := d.Find(id)
			if err != nil {
				return nil, err
			}
			req.Documents = append(req.Documents, i)
		}
		if req.Documents == nil {
			req.Documents = consecutive(0, max(0, min(req.Limit, d.Counts().Documents, maxShownBytes/256)))
		}
		for _, i := range req.Documents {
			doc, err := d.Document(i)
			shown := documentOf(i, doc)
			for k := int64(0); req.Tokens && err == nil && k < doc.Windows && size <= maxShownBytes; k++ {
				if req.Chunk != nil && k != *req.Chunk {
					continue
				}
				var w TextWindow
				w, err = showWindow(d, doc.FirstWindow+k)
				shown.Windows = append(shown.Windows, w)
				size += 64 * len(w.Tokens)
			}
			size += 256 + len(doc.Text) + 64*len(doc.Spans)
			if size > maxShownBytes {
				err = invalid("the documents pass the limit of %d GiB for one reply", maxShownBytes>>30)
			}
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return nil, err
			}
			reply.Documents = append(reply.Documents, shown)
		}
		if req.Predictions != "" {
			if err := showPredictions(call, req, d, reply); err != nil {
				return nil, err
			}
		}
		for i := 0; req.Length > 0 && i < len(reply.Documents); i++ {
			reply.Documents[i].cut(req.Start, req.Length)
		}
		return reply, nil
	})
}

func showWindow(d *text.Dataset, i int64) (TextWindow, error) {
	var w text.Window
	t, err := d.Tokenizer()
	if err == nil {
		err = d.Window(i, &w)
	}
	shown := TextWindow{InputIDs: w.InputIDs, Labels: w.Labels, Offsets: w.Offsets}
	for _, id := range w.InputIDs {
		if t != nil {
			shown.Tokens = append(shown.Tokens, t.Spelling(int32(id)))
		} else {
			shown.Tokens = append(shown.Tokens, fmt.Sprint(id))
		}
	}
	return shown, err
}

// TextSampleRequest asks for some windows by number, or else for one batch of a shuffling loader.
type TextSampleRequest struct {
	TextRef
	Windows       []int64
	BatchSize     int
	Seed          *uint64 // nil to have one chosen
	Epoch, Batch  int64
	PadToMultiple int
}

// SetDefaults implements wire.Defaulter.
func (r *TextSampleRequest) SetDefaults() { r.BatchSize = 8 }

// TextSampleReply is a batch.
type TextSampleReply struct {
	Version store.Version `json:"version"`
	Seed    *uint64       `json:"seed,omitempty"`
	// LabelNames is the label map.
	LabelNames    []string `json:"label_names"`
	Window        []int64  `json:"window"`
	Document      []int64  `json:"document"`
	ChunkID       []int64  `json:"chunk_id"`
	InputIDs      Array    `json:"input_ids,omitzero"`
	AttentionMask Array    `json:"attention_mask,omitzero"`
	Labels        Array    `json:"labels,omitzero"`
	WordIDs       Array    `json:"word_ids,omitzero"`
	Offsets       Array    `json:"offsets,omitzero"`
}

// TextSample reads one batch.
func TextSample(ctx context.Context, call *Call, req TextSampleRequest) (*TextSampleReply, error) {
	return withText(call, req.TextRef, func(d *text.Dataset, version store.Version) (_ *TextSampleReply, err error) {
		var b text.Batch
		reply := &TextSampleReply{Version: version, LabelNames: d.Settings().Labels}
		opts := text.BatchOptions{PadToMultiple: req.PadToMultiple}
		rows := min(float64(req.BatchSize), float64(d.Len()))
		length := max(d.Settings().MaxLength, req.PadToMultiple)
		if req.Windows != nil {
			rows = float64(len(req.Windows))
		}
		switch err = call.reserve(64 * rows * float64(min(int64(length), max(d.Counts().Tokens+64, int64(req.PadToMultiple))))); {
		case err != nil:
		case req.Windows != nil:
			err = d.Batch(ctx, &b, req.Windows, opts)
		case d.Len() == 0:
			err = invalid("%v has no windows", d)
		default:
			reply.Seed = new(chooseSeed(req.Seed))
			var l *loader.Loader[text.Batch]
			if l, err = d.NewLoader(opts, loader.Options{BatchSize: req.BatchSize, Shuffle: true, Seed: *reply.Seed}); err == nil {
				err = l.Load(ctx, req.Epoch, req.Batch, &b)
			}
		}
		if err = cmp.Or(err, memory.Check(16*int64(len(b.Offsets)))); err != nil { // fill copies those
			return nil, err
		}
		reply.fill(&b)
		return reply, nil
	})
}

func (r *TextSampleReply) fill(b *text.Batch) {
	rows, length := int64(len(b.Windows)), int64(b.Length)
	r.Window = orEmpty(b.Windows)
	r.Document = orEmpty(b.Documents)
	r.ChunkID = orEmpty(b.Chunks)
	r.InputIDs = Array{tensor.Of(b.InputIDs, rows, length)}
	r.AttentionMask = Array{tensor.Of(b.AttentionMask, rows, length)}
	r.Labels = Array{tensor.Of(b.Labels, rows, length)}
	r.WordIDs = Array{tensor.Of(b.WordIDs, rows, length)}
	r.Offsets = Array{tensor.Of(flatten(make([]int64, 0, 2*len(b.Offsets)), b.Offsets), rows, length, 2)}
}

func flatten(dst []int64, pairs [][2]int64) []int64 {
	for _, pair := range pairs {
		dst = append(dst, pair[0], pair[1])
	}
	return dst
}

// Write writes the batch's arrays under their JSON keys.
func (r *TextSampleReply) Write(ctx context.Context, o TensorOutput) error {
	return o.writeNamed(ctx, tensorfile.Content{Grouped: true, Members: []tensor.Member{
		{Name: "window", Source: tensor.Of(r.Window)}, {Name: "document", Source: tensor.Of(r.Document)}, {Name: "chunk_id", Source: tensor.Of(r.ChunkID)},
		{Name: "input_ids", Source: r.InputIDs}, {Name: "attention_mask", Source: r.AttentionMask}, {Name: "labels", Source: r.Labels},
		{Name: "word_ids", Source: r.WordIDs}, {Name: "offsets", Source: r.Offsets},
	}})
}

// TextSpansRequest has the labels predicted for some windows of one document, from FirstWindow on.
type TextSpansRequest struct {
	TextRef
	FirstWindow int64
	Predicted   [][]int64
}

// TextSpansReply has their spans.
type TextSpansReply struct {
	Version store.Version `json:"version"`
	Spans   []TextSpan    `json:"spans"`
}

// TextSpans turns predictions into spans.
func TextSpans(_ context.Context, call *Call, req TextSpansRequest) (*TextSpansReply, error) {
	return withText(call, req.TextRef, func(d *text.Dataset, version store.Version) (*TextSpansReply, error) {
		spans, err := d.Spans(req.FirstWindow, req.Predicted...)
		return &TextSpansReply{version, spansOf(spans)}, err
	})
}
