package ops

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/textfile"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/text"
	"github.com/ladle/ladle/text/tokenizer"
)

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
	return opts, checkTextFormat(req.Reading.Format)
}

// checkTextFormat accepts the empty name, which leaves the format to be detected.
func checkTextFormat(format string) error {
	if format != "" && !slices.Contains(TextFormats(), format) {
		return invalid("the format must be one of %s, not %.40q", strings.Join(TextFormats(), ", "), format)
	}
	return nil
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
