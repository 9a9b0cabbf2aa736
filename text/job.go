package text

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/text/tokenizer"
)

// A job is what the workers of an import share.
type job struct {
	opts       Options
	settings   Settings
	header     header   // what the new record takes over
	old        *Dataset // nil unless the job changes that
	replaces   bool     // each record takes the place of the document with its id
	keptNextID int64    // the least id that a later document without one gets
	tokenizer  *tokenizer.Tokenizer
	ignored    map[string]bool
	classes    *classList
	room       *room
	tagForms   atomic.Uint32 // a bilou.Form for all tags so far
}

// resolve checks the options, and applies their LabelsFrom.
func (o *Options) resolve(tx *store.Tx) error {
	switch {
	case o.Unit < CodePoints || o.Unit > Bytes || o.Workers < 0:
		return invalid("the unit of offsets is unknown, or the number of workers is negative")
	case o.LineEnds < CheckLineEnds || o.LineEnds > CRLF:
		return invalid("the way to count line ends is unknown")
	case o.LabelsFrom == "":
		return nil
	}
	other, err := Open(tx, o.LabelsFrom)
	if err == nil {
		o.labelLike(other.Settings())
	}
	return err
}

// startJob makes the job for a new dataset. Settings that are not given are those of like, or if that is nil
// those that the records suggest.
func startJob(ctx context.Context, tx *store.Tx, name string, like *Dataset, opts Options) (*job, error) {
	if err := opts.resolve(tx); err != nil {
		return nil, err
	}
	j := &job{tokenizer: opts.Tokenizer, header: header{OpenEnds: true, WordsKept: true, Indexed: true}}
	if like == nil && opts.Suggest != nil {
		if s := opts.Suggest(); s != nil {
			var err error
			if j.header.Classes, err = opts.follow(ctx, tx, name, *s); err != nil {
				return nil, err
			}
		}
	}
	j.header.FixedLabels = len(opts.Labels) > 0 && !opts.OpenLabels
	if like != nil {
		opts.labelLike(like.Settings())
		opts.cutLike(like.Suggestion())
		j.header.FixedLabels = j.header.FixedLabels || like.header.FixedLabels && len(opts.Labels) > 0
		same, err := like.madeWith(opts.Tokenizer)
		if err != nil {
			return nil, err
		}
		if same {
			opts.PadID = cmp.Or(opts.PadID, like.Settings().PadID)
		}
	}

	j.opts, j.settings = opts, opts.clone()
	s := &j.settings
	s.MaxLength = cmp.Or(s.MaxLength, 512)
	if len(s.Labels) == 0 {
		s.Labels = []string{"O"}
	}
	special := 0
	if j.tokenizer != nil {
		before, after := j.tokenizer.Template()
		special = len(before) + len(after)
		s.PadID = cmp.Or(s.PadID, j.tokenizer.PadID())
	}
	if opts.given()&OverlapSetting == 0 {
		j.header.DefaultOverlap = true
		s.Overlap = max(min(s.MaxLength/4, (s.MaxLength-special)/2), 0)
	}
	if err := s.check(); err != nil {
		return nil, err
	}
	if _, _, err := s.stride(special); err != nil {
		return nil, err
	}
	return j, j.prepare()
}

// continueJob makes the job that changes a dataset.
func continueJob(tx *store.Tx, old *Dataset, opts Options) (j *job, err error) {
	if err := opts.resolve(tx); err != nil {
		return nil, err
	}
	j = &job{opts: opts, settings: old.Settings(), header: old.header, old: old, tokenizer: opts.Tokenizer}
	err = j.settings.agree(opts.Settings)
	if err == nil && j.tokenizer == nil {
		j.tokenizer, err = old.Tokenizer()
	} else if err == nil {
		var same bool
		if same, err = old.madeWith(j.tokenizer); err == nil && !same {
			err = invalid("it was not made with this tokenizer")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot change %v: %w", old, err)
	}
	if len(opts.Labels) > len(j.settings.Labels) {
		j.settings.Labels = opts.clone().Labels
	}
	if err := j.prepare(); err != nil {
		return nil, err
	}
	if j.settings.BILOU != old.header.BILOU {
		return nil, invalid("cannot change %v: it was made with another choice of BILOU: false", old)
	}
	return j, nil
}

// madeWith reports whether the dataset has a tokenizer, which may be nil.
func (d *Dataset) madeWith(t *tokenizer.Tokenizer) (bool, error) {
	source, err := d.TokenizerJSON()
	if t == nil {
		return len(source) == 0, err
	}
	return bytes.Equal(source, t.JSON()), err
}

// prepare derives what the workers need from the settings.
func (j *job) prepare() error {
	labels, err := newLabelMap(j.settings.Labels, j.header.Classes)
	if err != nil {
		return err
	}
	j.classes = &classList{labelMap: labels, fixed: j.header.FixedLabels}
	j.settings.BILOU = j.settings.BILOU || labels.isBILOU()
	j.room, j.ignored = newRoom(), setOf(j.settings.Ignore)
	return nil
}

func setOf(names []string) map[string]bool {
	set := map[string]bool{}
	for _, name := range names {
		set[name] = true
	}
	return set
}
