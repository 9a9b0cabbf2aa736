package tables

import (
	"cmp"
	"context"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/format/timestamp"
	"github.com/ladle/ladle/store"
)

// Options are the settings of Import. Each rule that is empty refuses its case.
type Options struct {
	// Schema is needed for the first import. An append remembers it, and takes one only to add tables, or to ignore
	// new columns.
	Schema *Schema
	// Append adds to the graph, which it creates if it is missing. Overwrite replaces any object of that name.
	Append, Overwrite bool

	// Dangling is "null" to take a reference to a key that no row has as a null.
	Dangling string
	// Duplicates is "first" or "last", to keep that row of those that have one key.
	Duplicates string
	// Changed is for a row that differs from the stored one of its key: "keep" leaves that, and "update" overwrites it.
	Changed string
	// Repeats is for a row without a key that equals a stored one: "skip" leaves it out, and "keep" adds it.
	Repeats string
	// MissingTime is "drop" to leave out the rows whose time is null.
	MissingTime string
	// Until, unless empty, leaves out the rows that are later than this time, and takes dangling references as nulls.
	Until string

	// These are as in graph.BuildOptions and graph.FileOptions.
	TimeUnit, DateOrder, Separator string
	TempDir                        string
	Progress                       func(graph.Progress)

	// Tests shrink these, so that small tables take the paths of large ones. Zero means the usual.
	keyBytes  int64
	blockRows int
}

func (o *Options) check() error {
	for _, rule := range []struct {
		name, value string
		choices     []string
	}{
		{"‹dangling›", o.Dangling, []string{"null"}},
		{"‹duplicates›", o.Duplicates, []string{"first", "last"}},
		{"‹changed›", o.Changed, []string{"keep", "update"}},
		{"‹repeats›", o.Repeats, []string{"skip", "keep"}},
		{"‹missing_time›", o.MissingTime, []string{"drop"}},
		{"‹time_unit›", o.TimeUnit, []string{"s", "ms", "us", "ns", "date"}},
		{"‹date_order›", o.DateOrder, []string{"dmy", "mdy"}},
	} {
		if rule.value != "" && !slices.Contains(rule.choices, rule.value) {
			return invalid("%s cannot be %.40q; its choices are %q", rule.name, rule.value, rule.choices)
		}
	}
	if o.Append && o.Overwrite {
		return invalid("an import cannot both append and overwrite")
	}
	return nil
}

// ErrNoSchema is a first import without a schema. Propose suggests one. It is a store.ErrInvalid too.
var ErrNoSchema = invalid("a schema is needed")

// A Summary describes what Import did.
type Summary struct {
	Tables []TableSummary
	// Notes are the assumptions made about the files, for their user to see.
	Notes []string

	markedNotes []string
}

// MarkedNotes is for Ladle's other front ends. It returns Notes with their options not yet worded.
func (s Summary) MarkedNotes() []string { return s.markedNotes }

// A TableSummary says what became of the rows that were read for one table.
type TableSummary struct {
	Name string `json:"name"`
	Read int64  `json:"read"`
	// Unchanged counts the rows that were stored already, and Dropped those that a rule left out.
	Added     int64 `json:"added"`
	Unchanged int64 `json:"unchanged"`
	Updated   int64 `json:"updated"`
	Dropped   int64 `json:"dropped"`
	// Columns has the type of each feature.
	Columns map[string]Type `json:"columns"`
}

// An importer does the work of one Import. It reads and checks all the input before it writes anything.
type importer struct {
	ctx       context.Context
	tx        *store.Tx
	graphName string
	opts      Options
	before    *Tables // nil unless there are tables to append to
	receipts  []receipt
	next      catalog
	jobs      []*job // one for each table of next
	unit      timestamp.Unit
	counted   atomic.Int64
	mu        sync.Mutex // guards the calls of opts.Progress, and the notes of the inputs
}

// A job is one table's share of an import.
type job struct {
	*Table // as it will be
	*input
	im     *importer
	opts   *Options
	schema TableSchema
	source *Source // nil if the import has no file for it
	old    *stored // nil if the table is new

	// These are the columns as they were read.
	key, time            spooled
	features, references []spooled

	keys spooled // as they are stored
	// storedRows has, for each row, the stored row that has its key, or -1.
	storedRows spooled
	// targets has, for each reference, the row that it refers to, or nullTarget or danglingTarget.
	targets       []spooled
	fields        []spooled
	newCategories []extent // by feature

	// A dropped row was left out by a rule. A known one is stored already, and an updated one is known and has changed.
	dropped, known, updated rowSet
	// moved has, for each reference, the edges that updates take away and those that they add.
	moved  []movedEdges
	latest int64 // of the times of the rows that are not dropped
}

// isNew reports whether a row is added to the table.
func (j *job) isNew(row int64) bool { return !j.dropped.has(row) && !j.known.has(row) }

func (j *job) added() int64 { return j.rows - j.dropped.count - j.known.count }

func (j *job) notef(format string, args ...any) {
	j.im.mu.Lock()
	defer j.im.mu.Unlock()
	j.input.notef(format, args...)
}

// Import builds a graph called name from some tables, or appends their rows to it. docs/reference/tables.md has the
// rules. The rows pass through temporary files, so memory does not follow their number.
func Import(ctx context.Context, tx *store.Tx, name string, sources []Source, opts Options) (summary Summary, err error) {
	opts.TempDir = cmp.Or(opts.TempDir, filepath.Dir(tx.Path()))
	im := &importer{ctx: ctx, tx: tx, graphName: name, opts: opts}
	s, err := newSpool(ctx, opts.TempDir)
	if err != nil {
		return summary, err
	}
	defer s.close()
	steps := [...]func() error{
		// Check the options and the schema against the file.
		opts.check,
		func() error { return im.plan(s, sources) },
		// Spool the rows, and find the columns.
		im.read,
		// Decide which rows stay, and what each refers to.
		im.settleTimes,
		im.join,
		// Bring the other columns into their stored form, and compare the rows with the stored ones.
		im.convert,
		im.compare,
		// Nothing is refused from here on.
		im.write,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return summary, errs.ForGo(err, fileNames(sources)...)
		}
	}
	for _, j := range im.jobs {
		if j.source != nil {
			summary.Tables = append(summary.Tables, j.summary())
		}
		for _, note := range j.notes {
			note = errs.QuoteNames(note, fileNames(sources))
			summary.markedNotes = append(summary.markedNotes, note)
			summary.Notes = append(summary.Notes, errs.Reword(note, errs.AsField))
		}
	}
	return summary, nil
}

func fileNames(sources []Source) (names []string) {
	for _, source := range sources {
		for _, part := range source.Parts {
			names = append(names, part.Name)
		}
	}
	return names
}

func (j *job) summary() TableSummary {
	s := TableSummary{
		Name: j.Name, Read: j.rows, Added: j.added(), Unchanged: j.known.count - j.updated.count, Updated: j.updated.count,
		Dropped: j.dropped.count, Columns: map[string]Type{},
	}
	for _, c := range j.Columns {
		s.Columns[c.Name] = c.Type
	}
	return s
}

func (im *importer) progress(p graph.Progress) {
	if im.opts.Progress != nil {
		im.mu.Lock()
		defer im.mu.Unlock()
		im.opts.Progress(p)
	}
}

// count reports more cells of a phase that several tasks share, and whose total is not known.
func (im *importer) count(phase string, cells int) {
	im.progress(graph.Progress{Phase: phase, Done: im.counted.Add(int64(cells))})
}

// report says how many of the table's rows a phase has passed.
func (j *job) report(phase string, done int64) {
	j.im.progress(graph.Progress{Phase: phase, Done: done, Total: j.rows})
}

func (im *importer) job(name string) *job {
	return im.jobs[slices.IndexFunc(im.jobs, func(j *job) bool { return j.Name == name })]
}

// maxWorkers bounds the memory that an import's tasks take together.
const maxWorkers = 3

// inParallel runs some tasks, and returns the error of the first that has one. After an error it starts no more.
func inParallel(tasks []func() error) error {
	failures := make([]error, len(tasks))
	var mu sync.Mutex // guards failures and started
	var started int
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxWorkers, len(tasks)) {
		workers.Go(func() {
			mu.Lock()
			defer mu.Unlock()
			for started < len(tasks) && cmp.Or(failures...) == nil {
				i := started
				started++
				mu.Unlock()
				err := tasks[i]()
				mu.Lock()
				failures[i] = err
			}
		})
	}
	workers.Wait()
	return cmp.Or(failures...)
}
