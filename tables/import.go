package tables

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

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

	// keyBytes is how large a table of keys may be in memory. Zero means the usual.
	keyBytes int64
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

// settleTimes converts the tables' times to the graph's, and drops the rows that the rules on time say.
func (im *importer) settleTimes() (err error) {
	clock := timestamp.Clock{First: math.MaxInt64, Last: math.MinInt64}
	if im.before != nil {
		clock = clockOf(im.before.graph)
	}
	timed := slices.DeleteFunc(slices.Clone(im.jobs), func(j *job) bool { return j.Time == "" })
	inputs, parsed := make([]timestamp.Input, len(timed)), make([]spooled, len(timed))
	for i, j := range timed {
		column := &timestamp.Column{Order: timestamp.Order(cmp.Or(im.opts.DateOrder, j.DateOrder))}
		inputs[i] = timestamp.Input{Column: column, Name: fmt.Sprintf("table %q", j.Name)}
		if parsed[i], err = j.parseTimes(j.Time, j.time, column); err != nil {
			return err
		}
	}
	if im.unit, err = timestamp.Settle(fmt.Sprintf("graph %q", im.graphName), clock, timestamp.Unit(im.opts.TimeUnit), inputs); err != nil {
		return invalid("%v", err)
	}
	clock.Unit = im.unit
	for i, j := range timed {
		if own := inputs[i].Range(im.unit); own.First <= own.Last {
			clock.First, clock.Last = min(clock.First, own.First), max(clock.Last, own.Last)
		}
		j.DateOrder = string(inputs[i].Shown())
		for _, note := range inputs[i].Notes() {
			j.notef("table %q: %s", j.Name, note)
		}
		if inputs[i].Note != "" {
			j.notef("%s", inputs[i].Note)
		}
	}
	until := []int64{math.MaxInt64}
	if im.opts.Until != "" {
		if until, err = timestamp.ParseAll([]string{im.opts.Until}, timestamp.Order(im.opts.DateOrder), clock); err != nil {
			return invalid("‹until›: %v", err)
		}
	}
	for i, j := range timed {
		if err := j.takeTimes(parsed[i], inputs[i].Convert, until[0]); err != nil {
			return err
		}
	}
	return nil
}

func clockOf(g *graph.Graph) timestamp.Clock {
	c := g.Clock()
	return timestamp.Clock{Unit: timestamp.Unit(c.Unit), First: c.First, Last: c.Last}
}

func (j *job) takeTimes(parsed spooled, convert func(whole, rest int64) int64, until int64) (err error) {
	if j.time, err = j.convertTimes(parsed, convert); err != nil {
		return err
	}
	j.latest = math.MinInt64
	return j.each(j.time, func(c *cells, first int64) error {
		for i := range c.n {
			switch t := c.int(i); {
			case t == nullInt && j.opts.MissingTime == "":
				return j.fault(first+int64(i), "it has no time in the column %q; ‹missing_time=drop› leaves such rows out", j.Time)
			case t == nullInt || t > until:
				j.dropped.add(first + int64(i))
			default:
				j.latest = max(j.latest, t)
			}
		}
		return nil
	})
}

// convert gives every table its fields.
func (im *importer) convert() error {
	for _, j := range im.jobs {
		if j.old == nil {
			if err := j.describeFeatures(); err != nil {
				return err
			}
		}
		j.fields, j.newCategories = make([]spooled, j.numFields()), make([]extent, len(j.Columns))
		if j.Time != "" {
			j.fields[j.timeField()] = j.time
		}
		if err := j.checkReferences(); err != nil {
			return err
		}
	}
	var tasks []func() error
	for _, j := range im.jobs {
		for k := range j.features {
			tasks = append(tasks, func() error { return j.convert(k) })
		}
		if j.old != nil && j.rows > 0 && slices.ContainsFunc(j.Columns, func(c Column) bool { return c.hasCategories() }) {
			if err := j.old.loadCategories(); err != nil { // which the tasks then share
				return err
			}
		}
	}
	return inParallel(tasks)
}
