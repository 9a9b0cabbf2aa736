package ops

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/textfile"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/text"
	"github.com/ladle/ladle/text/tokenizer"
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

// describe completes the reply with some counts, the dataset's settings, and notes.
func (r *TextImportReply) describe(tx *store.Tx, counts text.Counts, ignore []string) error {
	d, err := text.Open(tx, r.Name)
	if err != nil {
		return err
	}
	r.TextCounts, r.TextSettings = TextCounts(counts), settingsOf(d)
	r.remark(ignore)
	return nil
}

// noteClashes notes the other datasets that give a class other ids.
func (r *TextImportReply) noteClashes(ctx context.Context, tx *store.Tx) error {
	d, err := text.Open(tx, r.Name)
	if err != nil {
		return err
	}
	clashes, err := d.Clashes(ctx, tx, r.Name)
	for _, c := range clashes[:min(len(clashes), 3)] {
		r.Notes = append(r.Notes, fmt.Sprintf("the class %q has other ids in %q, so one model cannot serve both; ‹labels_from› gives a data set another's", c.Class, c.Dataset))
	}
	return err
}

// noteMoved notes the first label that has not kept the id that the input gives it.
func (r *TextImportReply) noteMoved(suggested []string) {
	ids := map[string]int{}
	for id, label := range r.Labels {
		ids[label] = id
	}
	for was, label := range suggested {
		if id, found := ids[label]; found && id != was {
			r.Notes = append(r.Notes, fmt.Sprintf("the file has other ids than the input, and keeps them: %q is %d, not %d; ‹labels› chooses the ids", label, id, was))
			return
		}
	}
}

// remark notes the spans that have no label, and what may be a mistake in naming a field or a class.
func (r *TextImportReply) remark(ignore []string) {
	if r.Repeated > 0 {
		r.Notes = append(r.Notes, plural.Count(r.Repeated, "record")+" repeated an earlier id; such documents stay on one side of a split, but cannot be "+
			"updated, deleted or given predictions; ‹id_field› names a field that tells them apart")
	}
	if r.Dropped > 0 {
		r.Notes = append(r.Notes, "dropped "+plural.Count(r.Dropped, "span")+" with no token of its own, as when one lies within another; ‹ignore› leaves out a class that hides others")
	}
	for _, class := range ignore {
		if r.Classes[class] == 0 {
			r.Notes = append(r.Notes, fmt.Sprintf("no span has the ignored class %q", class))
		}
	}
	byPlainName := map[string]string{}
	for _, class := range slices.Sorted(maps.Keys(r.Classes)) {
		plain := strings.ToLower(strings.TrimSpace(class))
		if other, ok := byPlainName[plain]; ok {
			r.Notes = append(r.Notes, fmt.Sprintf("%q and %q are taken as two classes", other, class))
		}
		byPlainName[plain] = class
	}
}

// readingFor completes the way of reading. Integer tags stand for the labels that are given, or that were given to the
// dataset whose labels are taken.
func (req *TextRecords) readingFor(tx *store.Tx, opts text.Options, keeps bool) TextReading {
	reading := req.Reading
	reading.Tokens = opts.Tokenizer == nil
	reading.Hidden = req.takesHidden
	if reading.TagNames == nil {
		reading.TagNames = opts.Labels
	}
	if len(reading.TagNames) == 0 && (keeps || req.LabelsFrom != "") {
		// If that cannot be opened, the import says so.
		if d, err := text.Open(tx, cmp.Or(req.LabelsFrom, req.Name)); err == nil && (req.LabelsFrom != "" || d.LabelsGiven()) {
			reading.TagNames = d.Settings().Labels
		}
	}
	return reading
}

func (req *TextRecords) options() (opts text.Options, err error) {
	if opts, err = req.TextWindowing.options(); err != nil {
		return opts, err
	}
	if opts.Unit = text.Unit(slices.Index(OffsetUnits(), cmp.Or(req.OffsetUnit, "codepoints"))); opts.Unit < 0 {
		return opts, invalid("the unit of offsets must be one of %s, not %.40q", strings.Join(OffsetUnits(), ", "), req.OffsetUnit)
	}
	opts.LineEnds = text.LineEnds(slices.Index(LineEndNames(), cmp.Or(req.LineEnds, "check")))
	if opts.LineEnds < 0 {
		return opts, invalid("‹line_ends› must be one of %s, not %.40q", strings.Join(LineEndNames(), ", "), req.LineEnds)
	}
	if f := req.Reading.Format; f != "" && !slices.Contains(TextFormats(), f) {
		return opts, invalid("the format must be one of %s, not %.40q", strings.Join(TextFormats(), ", "), f)
	}
	return opts, nil
}

// explicit returns the value of a setting, and adds it to a set if it was given.
func explicit[T any](set *text.Setting, setting text.Setting, given *T) (value T) {
	if given == nil {
		return value
	}
	*set |= setting
	return *given
}

func (req *TextWindowing) options() (opts text.Options, err error) {
	opts = text.Options{LabelsFrom: req.LabelsFrom, Workers: req.Threads}
	opts.MaxLength, opts.OverlapFrequency, opts.PadID = req.MaxLength, req.OverlapFrequency, req.PadID
	opts.Overlap = explicit(&opts.Explicit, text.OverlapSetting, req.Overlap)
	opts.BILOU = explicit(&opts.Explicit, text.BILOUSetting, req.BILOU)
	opts.FirstPiece = explicit(&opts.Explicit, text.FirstPieceSetting, req.FirstPiece)
	opts.Ignore = explicit(&opts.Explicit, text.IgnoreSetting, req.Ignore)
	opts.MaskIgnored = explicit(&opts.Explicit, text.MaskIgnoredSetting, req.MaskIgnored)
	opts.Labels = explicit(&opts.Explicit, text.LabelsSetting, req.Labels)
	err = errors.Join(
		readWhole(req.Tokenizer, tokenizer.MaxFileBytes, func(data []byte) (err error) {
			opts.Tokenizer, err = tokenizer.Parse(data)
			return err
		}),
		readWhole(req.LabelsFile, 16<<20, func(data []byte) (err error) {
			opts.Labels, err = parseLabels(data)
			return err
		}))
	return opts, err
}

// readWhole passes the text of a small file to use, unless in is nil.
func readWhole(in *Input, limit int, use func([]byte) error) error {
	if in == nil {
		return nil
	}
	src, release, err := in.open()
	if err != nil {
		return err
	}
	defer release()
	data, tooLong, err := infile.ReadText(memory.Metered(src), limit)
	if tooLong {
		err = fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
	}
	if err == nil {
		err = use(data)
	}
	return in.fault(err)
}

// parseLabels reads a name on each line, a JSON list, a map between names and ids, or a model's config.json.
func parseLabels(data []byte) (labels []string, err error) {
	var config struct {
		Names map[string]any `json:"id2label"`
	}
	switch first := strings.TrimSpace(string(data)); {
	case strings.HasPrefix(first, "["):
		err = json.Unmarshal(data, &labels)
	case !strings.HasPrefix(first, "{"):
		if labels, err = textfile.LabelLines(first); err != nil {
			return nil, err
		}
	case json.Unmarshal(data, &config) != nil || config.Names == nil:
		err = json.Unmarshal(data, &config.Names)
	}
	if config.Names != nil {
		labels = make([]string, len(config.Names))
	}
	for key, value := range config.Names {
		name, isName := value.(string)
		if !isName {
			name, key = key, fmt.Sprint(value)
		}
		if id, wrong := strconv.Atoi(key); wrong == nil && id >= 0 && id < len(labels) {
			labels[id] = name
		}
	}
	if err != nil || len(labels) == 0 || slices.Contains(labels, "") {
		return nil, errors.New("labels must be a name on each line, a JSON list of names, or a JSON object of names and all the ids from 0 on")
	}
	return labels, nil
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
