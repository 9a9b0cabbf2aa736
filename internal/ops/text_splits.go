package ops

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/text"
)

// A TextSplit has the records of one split, such as train.
type TextSplit struct {
	Name    string
	Inputs  []Input
	Reading *TextReading // nil for that of the request
}

// TextImportSplitsRequest stores each split as the dataset NAME/SPLIT. It has no Inputs of its own.
type TextImportSplitsRequest struct {
	TextRecords
	Splits    []TextSplit
	Overwrite bool
}

// TextImportSplitsReply has the reply of each split's import, in the order of the request.
type TextImportSplitsReply struct {
	Version store.Version      `json:"version"`
	Splits  []*TextImportReply `json:"splits"`
}

// TextImportSplits imports several splits in one commit, and gives them all the same label map.
func TextImportSplits(ctx context.Context, call *Call, req TextImportSplitsRequest) (*TextImportSplitsReply, error) {
	names, err := req.names()
	if err != nil {
		return nil, err
	}
	req.TempDir = cmp.Or(req.TempDir, filepath.Dir(call.DB.Path()))
	reply := new(TextImportSplitsReply)
	reply.Version, err = req.update(ctx, call, func(tx *store.Tx) (err error) {
		reply.Splits, err = req.importAll(ctx, tx, names)
		return err
	}, names...)
	if err != nil {
		return nil, err
	}
	for _, split := range reply.Splits {
		split.Version = reply.Version
	}
	return reply, nil
}

// names checks the splits, and returns the names of their datasets.
func (req *TextImportSplitsRequest) names() (names []string, err error) {
	if len(req.Splits) == 0 || len(req.Inputs) > 0 {
		return nil, invalid("there are no splits, or there are inputs outside them")
	}
	for _, split := range req.Splits {
		name := req.Name + "/" + split.Name
		switch {
		case split.Name == "" || strings.Contains(split.Name, "/"):
			return nil, invalid("the name of a split cannot be empty or have a slash, as %.80q does", split.Name)
		case slices.Contains(names, name):
			return nil, invalid("the split %.80q comes twice", split.Name)
		case len(split.Inputs) == 0:
			return nil, invalid("the split %.80q lacks an input", split.Name)
		}
		names = append(names, name)
	}
	return names, nil
}

// importAll imports the training split and then the others. Each starts from the labels of the one before, so the last
// has them all. The earlier ones then get those that they lack.
func (req *TextImportSplitsRequest) importAll(ctx context.Context, tx *store.Tx, names []string) ([]*TextImportReply, error) {
	opts, err := req.options()
	if err != nil {
		return nil, err
	}
	opts.Overwrite = req.Overwrite
	chained := len(opts.Labels) == 0 && opts.LabelsFrom == ""
	labels, err := req.keptLabels(tx, names, chained && req.Labels == nil)
	if err != nil {
		return nil, err
	}
	train := max(slices.IndexFunc(req.Splits, func(s TextSplit) bool { return s.Name == "train" }), 0)
	order := []int{train}
	for i := range names {
		if i != train {
			order = append(order, i)
		}
	}

	replies := make([]*TextImportReply, len(names))
	var first *text.Suggestion
	for _, i := range order {
		one := req.TextRecords
		one.Name = names[i]
		one.Inputs = req.Splits[i].Inputs
		one.Reading = *cmp.Or(req.Splits[i].Reading, &req.Reading)
		one.takesHidden = true
		replies[i], err = one.read(ctx, tx, opts, req.Overwrite, func(tx *store.Tx, records textRecords, opts text.Options) (text.Counts, error) {
			if chained && labels != nil {
				opts.Labels = labels
				opts.OpenLabels = true
			}
			if first != nil {
				opts.BILOU = first.BILOU
				opts.Suggest = orSuggestion(opts.Suggest, first)
			}
			return text.Import(ctx, tx, one.Name, records, opts)
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", one.Name, err)
		}
		labels = replies[i].Labels
		if first == nil {
			d, err := text.Open(tx, one.Name)
			if err != nil {
				return nil, err
			}
			first = new(d.Suggestion())
		}
	}

	longer := text.Options{Settings: text.Settings{Labels: labels}, Tokenizer: opts.Tokenizer, Append: true}
	for _, reply := range replies {
		if _, err := text.Import(ctx, tx, reply.Name, func(func(text.Record, error) bool) {}, longer); err != nil {
			return nil, err
		}
		reply.Labels = labels
		if err := reply.noteClashes(ctx, tx); err != nil {
			return nil, err
		}
	}
	return replies, nil
}

// orSuggestion gives a split the settings of the first, unless it has brought its own.
func orSuggestion(own func() *text.Suggestion, first *text.Suggestion) func() *text.Suggestion {
	return func() *text.Suggestion {
		if s := own(); s != nil && !s.LabelsOnly {
			return s
		}
		return first
	}
}

// keptLabels refuses names that are taken before any split is read. If the splits that are overwritten keep their
// labels, it returns the longest of their maps.
func (req *TextImportSplitsRequest) keptLabels(tx *store.Tx, names []string, keep bool) (longest []string, err error) {
	var owner string
	for _, name := range names {
		exists, err := tx.Exists(name)
		if err != nil {
			return nil, err
		}
		if exists && !req.Overwrite {
			return nil, errs.New(store.ErrExists, "%s already has an object named %q", tx.Path(), name)
		}
		// The import reports whatever else keeps a dataset from opening. A change of scheme starts a new map.
		d, err := text.Open(tx, name)
		if err != nil || !keep || req.BILOU != nil && !*req.BILOU && d.Settings().BILOU {
			continue
		}
		labels := d.Settings().Labels
		common := min(len(labels), len(longest))
		if !slices.Equal(labels[:common], longest[:common]) {
			return nil, invalid("%q and %q have different label maps, and splits share one; choose it with ‹labels_from› or ‹labels›", owner, name)
		}
		if len(labels) > len(longest) {
			longest, owner = labels, name
		}
	}
	return longest, nil
}

// checkOneSplit looks for files of different splits, which would put test data into a training set. It refuses
// partitions, since a folder stands for them unasked. Files that were chosen by name get a note.
func checkOneSplit(files []Input) (notes []string, err error) {
	// The first file that shows a split, by its partitions and by its path.
	var partitioned, named struct{ file, split string }
	for _, in := range files {
		for _, p := range in.Partitions {
			split := infile.SplitOf(p.Value)
			if split == "" || !strings.Contains(strings.ToLower(p.Name), "split") {
				continue
			}
			if partitioned.split == "" {
				partitioned.file, partitioned.split = in.Name, split
			} else if split != partitioned.split {
				return nil, invalid("%s and %s are in different splits; import the folder of each by itself", partitioned.file, in.Name)
			}
		}
		split := cmp.Or(infile.SplitOf(filepath.Base(in.Name)), infile.SplitOf(filepath.Base(filepath.Dir(in.Name))))
		if named.split == "" {
			named.file, named.split = in.Name, split
		} else if split != "" && split != named.split && notes == nil {
			notes = append(notes, fmt.Sprintf("%s and %s seem to be of different splits, and are stored as one data set", named.file, in.Name))
		}
	}
	return notes, nil
}
