package tables

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/format/timestamp"
	"github.com/ladle/ladle/store"
)

// plan makes a job for each table that the graph will have, and gives each its source.
func (im *importer) plan(s *spool, sources []Source) error {
	exists, err := im.tx.Exists(im.graphName)
	switch {
	case err != nil:
		return err
	case exists && im.opts.Append:
		if im.before, err = Open(im.tx, im.graphName); err == nil {
			im.receipts, err = im.before.receipts(im.ctx)
		}
		if err != nil {
			return err
		}
		im.next.StatsUntil = im.before.StatsUntil()
	case exists && !im.opts.Overwrite:
		return errs.New(store.ErrExists, "%s already has an object named %q; ‹append=true› adds to it, and ‹overwrite=true› replaces it", im.tx.Path(), im.graphName)
	case im.opts.Schema == nil:
		return errs.New(ErrNoSchema, "the first import of %q needs a ‹schema›, which names the keys, times and references", im.graphName)
	default:
		im.next.StatsUntil = im.opts.Schema.StatsUntil
	}
	add := func(t *Table) *job {
		j := &job{Table: t, input: &input{spool: s, name: t.Name}, im: im, opts: &im.opts}
		im.jobs, im.next.Tables = append(im.jobs, j), append(im.next.Tables, t)
		return j
	}

	// The stored tables come first, then those of the schema, and then any other file.
	for i := 0; im.before != nil && i < len(im.before.All()); i++ {
		t := *im.before.All()[i]
		t.Columns = slices.Clone(t.Columns)
		if add(&t).old, err = im.before.open(t.Name); err != nil {
			return err
		}
	}
	for _, schema := range cmp.Or(im.opts.Schema, new(Schema)).Tables {
		if err := schema.check(); err != nil {
			return err
		}
		t := tableOf(schema)
		if im.next.find(t.Name) == nil {
			add(t)
		}
		if err := im.job(t.Name).takeSchema(schema, t); err != nil {
			return err
		}
	}
	for i, source := range sources {
		var names []string
		for _, j := range im.jobs {
			names = append(names, j.Name)
		}
		at := indexOfName(names, source.Name)
		if at < 0 && im.before != nil {
			return invalid("graph %q has no table %.100q, but only %s; name the file as its table is, or add the table with a ‹schema›",
				im.graphName, source.Name, table.QuoteAll(names))
		}
		if at < 0 {
			if err := (&TableSchema{Name: source.Name}).check(); err != nil {
				return err
			}
			at = len(im.jobs)
			add(&Table{Name: source.Name}).notef("the schema does not have the table %q, so its rows have no key, time or edges", source.Name)
		}
		if im.jobs[at].source != nil {
			return invalid("the table %q is given twice", source.Name)
		}
		im.jobs[at].source = &sources[i]
	}
	for _, j := range im.jobs {
		if j.old == nil && j.source == nil {
			var given []string
			for _, source := range sources {
				given = append(given, source.Name)
			}
			return invalid("the schema has the table %q, but the tables given are %s", j.Name, cmp.Or(table.QuoteAll(given), "none"))
		}
	}
	if len(im.jobs) == 0 {
		return invalid("there is no table to import")
	}
	return im.next.check()
}

// tableOf starts the description of a new table.
func tableOf(schema TableSchema) *Table {
	t := &Table{Name: schema.Name, Key: schema.Key, Time: schema.Time, References: slices.Clone(schema.References), Edges: len(schema.Edges) > 0}
	if t.Edges && t.References[0].Column != schema.Edges[0] {
		slices.Reverse(t.References)
	}
	return t
}

// takeSchema refuses a schema that says something else of a stored table.
func (j *job) takeSchema(schema TableSchema, described *Table) error {
	if j.schema.Name != "" {
		return invalid("the schema has the table %q twice", j.Name)
	}
	j.schema = schema
	differs := func(what string) error {
		return invalid("the schema gives table %q %s than it was imported with; append without the schema, or import all again with ‹overwrite=true›", j.Name, what)
	}
	switch {
	case described.Key != j.Key:
		return differs("another key")
	case described.Time != j.Time:
		return differs("another time")
	case described.Edges != j.Edges || j.Edges && described.References[0] != j.References[0] || len(described.References) != len(j.References) ||
		slices.ContainsFunc(described.References, func(r Reference) bool { return !slices.Contains(j.References, r) }):
		return differs("other references")
	}
	for _, name := range slices.Sorted(maps.Keys(schema.Types)) {
		k := slices.IndexFunc(j.Columns, func(c Column) bool { return c.Name == name })
		switch kind := schema.Types[name]; {
		case k >= 0 && j.Columns[k].Type != kind, j.old != nil && k < 0 && kind != Ignore && !j.isLink(name) && indexOfName(j.Header, name) < 0:
			return differs(fmt.Sprintf("another type for %.100q", name))
		case kind == Ignore && !slices.Contains(j.Ignored, name):
			j.Ignored = append(slices.Clone(j.Ignored), name)
		}
	}
	return nil
}

// links lists the key and the references, which are no features.
func (t *Table) links() (names []string) {
	if t.Key != "" {
		names = append(names, t.Key)
	}
	for _, r := range t.References {
		names = append(names, r.Column)
	}
	return names
}

func (t *Table) isLink(name string) bool { return slices.Contains(t.links(), name) }

// read spools every source, and finds the columns in it.
func (im *importer) read() (err error) {
	for _, j := range im.jobs {
		j.references, j.targets = make([]spooled, len(j.References)), make([]spooled, len(j.References))
		if j.source == nil {
			continue
		}
		how := reading{separator: im.opts.Separator, wanted: j.links(), progress: im.progress, blockRows: cmp.Or(im.opts.blockRows, blockRows)}
		if j.Time != "" {
			how.wanted = append(how.wanted, j.Time)
		}
		how.ignored = slices.DeleteFunc(slices.Clone(j.Ignored), func(name string) bool { return slices.Contains(how.wanted, name) })
		how.known = slices.Concat(j.Header, slices.Collect(maps.Keys(j.schema.Types)))
		if err := j.read(j.source.Parts, how); err != nil {
			return err
		}
		if err := j.findColumns(); err != nil {
			return err
		}
	}
	return nil
}

// findColumns matches the columns that were read with those of the schema, or of the stored table.
func (j *job) findColumns() (err error) {
	if j.columns == nil { // the files are empty
		if j.old == nil {
			return invalid("table %q has neither rows nor a header, so its columns are not known", j.Name)
		}
		return nil
	}
	named := map[*rawColumn]string{}
	take := func(name string) spooled {
		c := j.column(name)
		if c == nil && j.sparse && j.old != nil && name != j.Key && name != j.Time {
			c = &rawColumn{name: name}
			err = cmp.Or(err, j.fillNulls(c))
		}
		if c == nil {
			err = cmp.Or(err, invalid("%s: table %q has no column %s among %s", j.source.Parts[0].Name, j.Name, table.Quote(name), table.QuoteAll(j.names())))
			return nil
		}
		named[c] = cmp.Or(named[c], name)
		return c.spooled
	}
	if j.Key != "" {
		j.key = take(j.Key)
	}
	if j.Time != "" {
		j.time = take(j.Time)
	}
	for i, r := range j.References {
		j.references[i] = take(r.Column)
	}
	for _, name := range slices.Sorted(maps.Keys(j.schema.Types)) {
		if j.old == nil { // a name that is misspelt must not leave a column in
			take(name)
		}
	}
	for _, c := range j.Columns {
		j.features = append(j.features, take(c.Name))
	}
	for _, c := range j.columns {
		name := cmp.Or(named[c], c.name)
		switch {
		case c.skipped || err != nil:
		case j.old == nil:
			j.Header = append(j.Header, name)
			if !j.isLink(name) && !slices.Contains(j.Ignored, name) {
				j.Columns = append(j.Columns, Column{Name: name})
			}
		case named[c] == "":
			return invalid(`%s: table %q was imported without the column %s; give it the type ignore under "columns" in a ‹schema›, or import all again`,
				j.source.Parts[0].Name, j.Name, table.Quote(name))
		}
	}
	if j.old == nil {
		slices.SortFunc(j.Columns, func(a, b Column) int { return strings.Compare(a.Name, b.Name) })
		for _, c := range j.Columns {
			j.features = append(j.features, take(c.Name))
		}
	}
	return err
}

// describeFeatures settles the types of a new table's features.
func (j *job) describeFeatures() error {
	for k, c := range j.Columns {
		s, err := j.sample(j.features[k])
		if err != nil {
			return err
		}
		kind := j.schema.Types[c.Name]
		switch {
		case kind != "":
		case c.Name == j.Time && j.im.unit == timestamp.Plain && j.rows > 0:
			kind = Numerical
		case c.Name == j.Time:
			kind = Timestamp
		default:
			kind = s.inferType(j.column(c.Name))
			const other = `; "columns" in the schema gives it another type`
			if kind == Text && len(s.values) == 0 {
				j.notef("table %q: the column %s has no value, so it is kept as text"+other, j.Name, table.Quote(c.Name))
			} else if kind != Numerical && !j.column(c.Name).categorical && s.most(isNumber) && !s.all(isInteger) && s.share(isCode) == 0 {
				j.notef("table %q: the column %s has numbers that are saved as text, so it is %s"+other, j.Name, table.Quote(c.Name), kind)
			}
		}
		if j.Columns[k], err = s.describe(c.Name, kind); err != nil {
			return invalid("table %q: the column %s %v", j.Name, table.Quote(c.Name), err)
		}
	}
	return nil
}
