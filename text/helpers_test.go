package text

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/text/tokenizer"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func ok(err error) { must(0, err) }

func errOf[T any](_ T, err error) error { return err }

// small knows a few words, and cuts "monday", "friday" and "opens" in two.
var small = must(tokenizer.Parse(must(os.ReadFile("../examples/tokenizer.json"))))

func shared(t testing.TB, path string) string {
	root := os.Getenv("LADLE_TESTDATA")
	if root == "" {
		t.Skip("LADLE_TESTDATA does not name a folder of public data sets")
	}
	return filepath.Join(root, path)
}

func public(t testing.TB, name string) *tokenizer.Tokenizer {
	return must(tokenizer.Parse(must(os.ReadFile(shared(t, "data/tokenizers/"+name)))))
}

type file struct {
	testing.TB
	db *store.DB
}

func newFile(t testing.TB) *file {
	f := &file{t, must(store.Open(t.Context(), filepath.Join(t.TempDir(), "test.ladle"), store.Options{}))}
	t.Cleanup(func() {
		must(f.db.Check(context.Background()))
		ok(f.db.Close())
	})
	return f
}

func each(records []Record) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for _, r := range records {
			if !yield(r, nil) {
				return
			}
		}
	}
}

// try imports into a new "d", unless it appends or overwrites. It uses the small tokenizer unless the records have
// tokens, and no overlap unless one is given.
func (f *file) try(opts Options, records ...Record) (c Counts, err error) {
	if opts.Tokenizer == nil && !opts.Append && (len(records) == 0 || records[0].Tokens == nil) {
		opts.Tokenizer = small
	}
	opts.Explicit |= OverlapSetting
	_, err = f.db.Update(f.Context(), "", func(tx *store.Tx) error {
		if must(tx.Exists("d")) && !opts.Append && !opts.Overwrite {
			ok(tx.Remove("d"))
		}
		c, err = Import(f.Context(), tx, "d", each(records), opts)
		return err
	})
	return c, err
}

func (f *file) open() *Dataset {
	d := must(Open(must(f.db.Snapshot()), "d"))
	return must(d, d.Check(f.Context()))
}

// tags imports records, and spells the labels of their windows. A dot is Masked.
func (f *file) tags(opts Options, records ...Record) string {
	must(f.try(opts, records...))
	return spell(f.open())
}

func spell(d *Dataset) string {
	var windows []string
	names := d.Settings().Labels
	for i := range d.Len() {
		var w Window
		var tags []string
		for _, label := range must(&w, d.Window(i, &w)).Labels {
			if tags = append(tags, "."); label != Masked {
				tags[len(tags)-1] = names[label]
			}
		}
		windows = append(windows, strings.Join(tags, " "))
	}
	return strings.Join(windows, " | ")
}

func (f *file) same(got, want any) {
	f.Helper()
	if g, w := fmt.Sprint(got), fmt.Sprint(want); g != w {
		f.Fatalf("got  %.900s\nwant %.900s", g, w)
	}
}

func (f *file) expectError(err, class error, words string) {
	f.Helper()
	if !errors.Is(err, class) || !strings.Contains(err.Error(), words) {
		f.Errorf("got %v, want %v with %q", err, class, words)
	}
}

func spanned(text string, spans ...Span) Record { return Record{Text: text, Spans: spans} }

func span(start, end int, class string) Span { return Span{Start: start, End: end, Class: class} }

func with(s Settings) Options { return Options{Settings: s} }
