package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/ops"
)

func (f *flags) tensorRef(ref *ops.TensorRef) {
	f.text(&ref.Key, "key", "NAME", "one tensor of a group")
	f.at(&ref.At)
}

// tensorReading declares the flags that say how to read a tensor's file.
func (f *flags) tensorReading(r *ops.TensorReading) {
	f.text(&r.Key, "key", "NAME", "the tensor to take from a file of several, or a table's columns")
	f.text(&r.DType, "dtype", "DTYPE", "convert to this, such as float32")
	f.choice(&r.Format, "format", "the format, if detection fails", ops.TensorFormats()...)
	f.header(&r.Header)
	f.separator(&r.Separator)
	f.tempDir(&r.TempDir)
}

// rowChoice declares the three flags that name rows.
func (f *flags) rowChoice(c *ops.RowChoice) (file *string) {
	numbers(f, &c.Rows, "rows", "N,...", "the rows, by number; a negative one counts from the end", parseInts)
	f.list(&c.Keys.Texts, "ids", "KEY,...", "the rows, by the keys that they were merged with")
	file = new(string)
	f.text(file, "rows-file", "INPUT", "a file with the rows' numbers")
	return file
}

func (f *flags) slice(p *[]ops.Range) {
	f.Var(value{placeholder: "A:B,...", parse: func(s string) (err error) {
		*p, err = parseSlice(s)
		return err
	}}, "slice", "only a range of each of the first dimensions, as in Python: 10:20,:5")
}

func parseSlice(s string) (ranges []ops.Range, err error) {
	for item := range strings.SplitSeq(s, ",") {
		r := ops.Range{End: ops.End}
		start, end, ok := strings.Cut(item, ":")
		for bound, text := range map[*int64]string{&r.Start: strings.TrimSpace(start), &r.End: strings.TrimSpace(end)} {
			if ok && text != "" {
				*bound, err = strconv.ParseInt(text, 10, 64)
				ok = err == nil
			}
		}
		ranges = append(ranges, r)
		if !ok {
			return nil, fmt.Errorf("%.40q is not START:END, either of which may be left out", item)
		}
	}
	return ranges, nil
}

// tensorOutput completes o from the name of its file.
func tensorOutput(o *ops.TensorOutput, path string) error {
	ext := strings.ToLower(filepath.Ext(path))
	o.Gzip = ext == ".gz"
	if o.Format == "" {
		o.Format = ops.TensorFormatOf(path)
	}
	switch {
	case ext == ".zst" || ext == ".json":
		return usagef("a %s file can be read but not written; use .jsonl, .csv or another format, and .gz to compress text", ext)
	case o.Format == "":
		return usagef("%q does not end in .%s, so --format is needed", path, strings.Join(ops.TensorFormats(), ", ."))
	}
	return nil
}

// outputAmong is tensorOutput for only some formats.
func outputAmong(o *ops.TensorOutput, path string, formats []string) error {
	if o.Format == "" && !slices.Contains(formats, ops.TensorFormatOf(path)) {
		return usagef("%q does not end in .%s", path, strings.Join(formats, ", ."))
	}
	return tensorOutput(o, path)
}

// outputTo runs fill with the file at path, or with standard output for "-".
func (e *env) outputTo(path, ladleFile string, fill func(io.Writer) error) error {
	if path != "-" {
		return e.writeOutput(path, ladleFile, fill)
	}
	if e.json {
		return usagef("--json cannot share standard output with the data")
	}
	return e.printData(fill)
}
