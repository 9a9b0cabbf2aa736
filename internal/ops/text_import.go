package ops

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"path/filepath"

	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/textfile"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/text"
)

// TextFormats lists the formats of annotated text.
func TextFormats() []string { return textfile.Formats() }

// OffsetUnits lists the names of text.Unit, in order.
func OffsetUnits() []string { return []string{"codepoints", "utf16", "bytes"} }

// LineEndNames lists the names of text.LineEnds, in order.
func LineEndNames() []string { return []string{"check", "exact", "lf", "crlf"} }

// maxListed is how many bad records a reply lists.
const maxListed = 1000

// TextSettings is a text.Settings, with the names that it has in JSON.
type TextSettings struct {
	MaxLength        int      `json:"max_length"`
	Overlap          int      `json:"overlap"`
	OverlapFrequency int      `json:"overlap_frequency"`
	BILOU            bool     `json:"bilou"`
	FirstPiece       bool     `json:"first_piece"`
	Ignore           []string `json:"ignore"`
	MaskIgnored      bool     `json:"mask_ignored"`
	Labels           []string `json:"labels"`
	PadID            int32    `json:"pad_id"`
}

func settingsOf(d *text.Dataset) TextSettings {
	s := TextSettings(d.Settings())
	s.Ignore = orEmpty(s.Ignore)
	return s
}

// TextCounts is a text.Counts.
type TextCounts struct {
	Documents int64            `json:"documents"`
	Windows   int64            `json:"windows"`
	Tokens    int64            `json:"tokens"`
	Blank     int64            `json:"blank"`
	Rejected  int64            `json:"rejected"`
	Bad       int64            `json:"bad"`
	Spans     int64            `json:"spans"`
	Ignored   int64            `json:"ignored"`
	Widened   int64            `json:"widened"`
	Cut       int64            `json:"cut"`
	Dropped   int64            `json:"dropped"`
	Split     int64            `json:"split"`
	Classes   map[string]int64 `json:"classes"`
	Lengths   [8]int64         `json:"lengths"`
	Repeated  int64            `json:"repeated_ids,omitzero"`
}

// TextReading says how to read annotated text.
type TextReading = textfile.Options

// TextWindowing says how documents become windows. A setting that is left out keeps the value that the dataset has or
// had, or else has its default.
type TextWindowing struct {
	Tokenizer        *Input
	MaxLength        int
	Overlap          *int
	OverlapFrequency int
	BILOU            *bool
	FirstPiece       *bool
	Ignore           *[]string
	MaskIgnored      *bool
	Labels           *[]string
	PadID            int32
	// The labels may come from a file instead, or from another dataset.
	LabelsFile *Input
	LabelsFrom string
	Threads    int
}

// TextRecords are the records of some files.
type TextRecords struct {
	Name   string
	Inputs []Input
	TextWindowing
	Reading    TextReading
	OffsetUnit string
	LineEnds   string
	SkipBad    bool
	TempDir    string `wire:"-"`
	Write
	Progress Progress

	takesHidden bool // the records may be a test split whose tags are hidden
}

// TextImportRequest stores records as windows.
type TextImportRequest struct {
	TextRecords
	Append, Overwrite bool
}

// TextImportReply counts what this import has read.
type TextImportReply struct {
	Version store.Version `json:"version"`
	Name    string        `json:"name"`
	TextCounts
	TextSettings
	BadRecords []BadRecord `json:"bad_records"`
	Notes      []string    `json:"notes"`
}

// A BadRecord was skipped.
type BadRecord struct {
	File    string `json:"file"`
	Line    int64  `json:"line"`
	Message string `json:"message"`
}

// TextImport imports annotated text in one commit.
func TextImport(ctx context.Context, call *Call, req TextImportRequest) (*TextImportReply, error) {
	req.takesHidden = !req.Append && !req.SkipBad
	return req.store(ctx, call, req.Append || req.Overwrite, func(tx *store.Tx, records textRecords, opts text.Options) (text.Counts, error) {
		opts.Append, opts.Overwrite = req.Append, req.Overwrite
		return text.Import(ctx, tx, req.Name, records, opts)
	})
}

type textRecords = iter.Seq2[text.Record, error]

// A textPut stores some records in a transaction.
type textPut = func(*store.Tx, textRecords, text.Options) (text.Counts, error)

// store reads the records, and passes them to put in a transaction. keeps says that a dataset that has the name
// passes on its labels.
func (req *TextRecords) store(ctx context.Context, call *Call, keeps bool, put textPut) (reply *TextImportReply, err error) {
	if len(req.Inputs) == 0 {
		return nil, invalid("the request lacks an input")
	}
	req.TempDir = cmp.Or(req.TempDir, filepath.Dir(call.DB.Path()))
	version, err := req.update(ctx, call, func(tx *store.Tx) error {
		opts, err := req.options()
		if err != nil {
			return err
		}
		if reply, err = req.read(ctx, tx, opts, keeps, put); err != nil {
			return err
		}
		return reply.noteClashes(ctx, tx)
	}, req.Name)
	if err != nil {
		return nil, err
	}
	reply.Version = version
	return reply, nil
}

// read passes the records to put, with the options that reading them adds.
func (req *TextRecords) read(ctx context.Context, tx *store.Tx, opts text.Options, keeps bool, put textPut) (*TextImportReply, error) {
	merged, err := checkOneSplit(filesOf(req.Inputs...))
	if err != nil {
		return nil, err
	}
	reply := &TextImportReply{Name: req.Name, BadRecords: []BadRecord{}}
	if req.SkipBad {
		opts.Skip = func(bad *text.BadRecord) {
			if len(reply.BadRecords) < maxListed {
				reply.BadRecords = append(reply.BadRecords, BadRecord{bad.Source, bad.Line, bad.Err.Error()})
			}
		}
	}
	reader := textfile.NewReader(req.readingFor(tx, opts, keeps))
	var notes fileNotes
	records := lookahead{records: reader.JoinTasks(req.records(ctx, reader, &notes))}
	defer records.close()
	opts.Parse = reader.Parse
	var suggested *text.Suggestion
	isNew := false
	opts.Suggest = func() *text.Suggestion {
		isNew = true
		records.readFirst()
		suggested = reader.Suggestion(opts.Tokenizer)
		return suggested
	}
	counts, err := put(tx, records.all, opts)
	if err != nil {
		return nil, err
	}
	if n := reader.Hidden(); n > 0 && counts.Spans > 0 {
		return nil, invalid("the tags are hidden, as -1, in %s, which would be learnt as O beside the others; leave those out", plural.Count(n, "record"))
	}
	reply.Notes = append(notes.list(), merged...)
	if n := reader.Unannotated(); n > 0 {
		reply.Notes = append(reply.Notes, "left out "+plural.Count(n, "task")+" without an annotation, counted as rejected")
	}
	if err := reply.describe(tx, counts, opts.Ignore); err != nil {
		return nil, err
	}
	if suggested != nil && len(opts.Labels) == 0 && req.Labels == nil && req.LabelsFrom == "" {
		reply.noteMoved(suggested.Labels)
	}
	if isNew && reader.HasSettings() && (suggested == nil || suggested.LabelsOnly) {
		reply.Notes = append(reply.Notes, "the labels and settings of the export were not taken, since the record that has ladle_settings is not the first")
	}
	switch {
	case reader.Hidden() > 0:
		reply.Notes = append(reply.Notes, "the tags are hidden, as -1, so every label is O, and no score means anything")
	case reply.Spans == 0 && reply.Documents > 0:
		reply.Notes = append(reply.Notes, "no record has a span, so every label is O; ‹spans_field› or ‹tags_field› names them")
	}
	return reply, nil
}

func (req *TextRecords) records(ctx context.Context, reader *textfile.Reader, notes *fileNotes) iter.Seq2[text.Record, error] {
	return func(yield func(text.Record, error) bool) {
		files, more := filesOf(req.Inputs...), true
		read := func(in Input) error {
			src, release, err := in.open()
			if err != nil {
				return err
			}
			defer release()
			f, err := infile.Open(ctx, src, infile.Options{TempDir: req.TempDir, Progress: func(read, total int64) {
				req.Progress.report("reading", read, total)
			}})
			if errors.Is(err, infile.ErrEmpty) && len(files) > 1 {
				return nil
			}
			if err != nil {
				return in.fault(err)
			}
			defer f.Close()
			return in.fault(reader.Read(f, in.Name, in.Partitions, func(note string) { notes.add(in.Name, note) }, func(r text.Record, err error) bool {
				more = yield(r, err)
				return more
			}))
		}
		for i := 0; more && i < len(files); i++ {
			if err := read(files[i]); err != nil && more {
				yield(text.Record{}, err)
				return
			}
		}
	}
}
