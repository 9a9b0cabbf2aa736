package edgefile

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
)

// readText reads any of the formats that are text.
func (j *job) readText(in *infile.File) error {
	r, err := table.NewReader(in)
	if err != nil {
		return err
	}
	if named, _, _ := FormatOf(j.Name); j.Format == "mtx" || j.Format == "" && (named == "mtx" || hasBanner(r.Peek())) {
		if j.content != edgeList {
			return errors.New("a Matrix Market file is no list of values; save them as one column of text, or as .npy")
		}
		return j.readMTX(r)
	}
	if hasBanner(r.Peek()) {
		return fmt.Errorf("‹format› is %s, but the content is mtx", j.Format)
	}
	if top := r.Peek()[:min(len(r.Peek()), 4096)]; j.Format == "" && !j.anyEnd(IDsKey) && bytes.Contains(top, []byte("%%MatrixMarket")) {
		return errors.New("a title or other text comes before %%MatrixMarket, which must start the file; remove it")
	}
	if j.Format == "" && len(r.Preamble) == 0 {
		if err := refuseForeignText(r.Peek()); err != nil {
			return err
		}
	}
	makePlan := j.planEdges
	if j.content != edgeList {
		makePlan = j.planSide
	}
	p, err := makePlan(r)
	if err != nil {
		return err
	}
	t := &textReader{job: j, r: r, p: p}
	return t.run()
}

func (j *job) chooseSeparator(r *table.Reader, known func(names []string) bool) error {
	switch {
	case j.Separator != "":
		sep, err := table.ParseSeparator(j.Separator)
		if err != nil {
			return err
		}
		r.SetSeparator(sep)
	case j.Format == "tsv":
		r.SetSeparator(table.Tab)
	default:
		if rival := r.Detect(table.Detection{NoSpaces: j.Format == "csv", Known: known}); rival != 0 {
			j.notef("split the rows at %v, though %v fit as well (‹separator› chooses)", r.Separator, rival)
		}
	}
	switch named, _, _ := FormatOf(j.Name); {
	case j.Format != "":
		j.info.Format = j.Format
	case r.Separator == table.Spaces, r.Separator == table.Tab && named != "tsv" && (named == "text" || len(r.Preamble) > 0):
		j.info.Format = "text"
	case r.Separator == table.Tab:
		j.info.Format = "tsv"
	default:
		j.info.Format = "csv"
	}
	return nil
}
