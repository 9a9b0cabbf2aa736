package tables

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/store"
)

// A Type says what a column holds. The names are those of PyTorch Frame.
type Type string

// The types of columns.
const (
	Numerical        Type = "numerical"
	Categorical      Type = "categorical"
	Multicategorical Type = "multicategorical"
	Timestamp        Type = "timestamp"
	Embedding        Type = "embedding"
	Text             Type = "text"
	// Ignore leaves a column out.
	Ignore Type = "ignore"
)

var featureTypes = []Type{Numerical, Categorical, Multicategorical, Timestamp, Embedding, Text}

// A Schema says how some tables refer to each other.
type Schema struct {
	Tables []TableSchema
	// StatsUntil, unless empty, is the last time that column statistics cover by default. It is the test_timestamp
	// of a RelBench manifest.
	StatsUntil string
}

// A TableSchema names the columns of one table that are not plain features.
type TableSchema struct {
	Name string
	// Key and Time may be empty.
	Key, Time  string
	References []Reference
	// Edges, unless empty, names two of the references. The rows are then edges from the first to the second, and
	// not nodes.
	Edges []string
	// Types has the types of some columns. Those of the others are inferred.
	Types map[string]Type
}

// A Reference is a column that holds keys of a table.
type Reference struct {
	Column string `json:"column"`
	Table  string `json:"table"`
}

// MaxSchemaBytes limits the text of a schema.
const MaxSchemaBytes = 4 << 20

// maxSchemaEntries bounds what aliases can make of a short text.
const maxSchemaEntries = 1 << 20

func invalid(format string, args ...any) error { return errs.New(store.ErrInvalid, format, args...) }

// ParseSchema reads a schema in JSON or YAML, or a RelBench manifest. docs/reference/tables.md has the keys.
func ParseSchema(text []byte) (*Schema, error) {
	if len(text) > MaxSchemaBytes {
		return nil, invalid("the schema is above the limit of %d MiB", MaxSchemaBytes>>20)
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, invalid("the schema is neither JSON nor YAML: %q", strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if len(document.Content) == 0 {
		return nil, invalid("the schema is empty")
	}
	p, schema := new(schemaParser), new(Schema)
	entries := p.entries(document.Content[0], "the schema")
	// A table cannot be a scalar, so a scalar name shows a manifest.
	if name, tables := find(entries, "name"), find(entries, "tables"); tables != nil && name != nil && name.Kind == yaml.ScalarNode {
		if until := find(entries, "test_timestamp"); until != nil {
			schema.StatsUntil = p.text(until, "test_timestamp")
		}
		entries = p.entries(tables, "tables")
	}
	for _, e := range entries {
		schema.Tables = append(schema.Tables, p.table(e))
	}
	if p.err == nil && len(schema.Tables) == 0 {
		p.err = invalid("the schema has no table")
	}
	if p.err != nil {
		return nil, p.err
	}
	return schema, nil
}

// A schemaParser keeps the first error, and gives nothing after it.
type schemaParser struct {
	count int
	err   error
}

type entry struct {
	key   string
	value *yaml.Node
}

func find(entries []entry, key string) *yaml.Node {
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.key == key }); i >= 0 {
		return entries[i].value
	}
	return nil
}

func (p *schemaParser) fail(n *yaml.Node, format string, args ...any) {
	if p.err == nil {
		p.err = invalid("line %d of the schema: %s", n.Line, fmt.Sprintf(format, args...))
	}
}

// entries reads a map, for which null stands for an empty one.
func (p *schemaParser) entries(n *yaml.Node, what string) (entries []entry) {
	p.count += len(n.Content) / 2
	switch {
	case p.count > maxSchemaEntries:
		p.fail(n, "there are more than %d entries", maxSchemaEntries)
	case n.Kind != yaml.MappingNode && n.Tag != "!!null":
		p.fail(n, "%s must be a map", what)
	}
	seen := map[string]bool{}
	for i := 0; p.err == nil && i+1 < len(n.Content); i += 2 {
		key := p.text(n.Content[i], "a key")
		if seen[key] {
			p.fail(n.Content[i], "%.100q is given twice", key)
		}
		seen[key] = true
		entries = append(entries, entry{key, cmp.Or(n.Content[i+1].Alias, n.Content[i+1])})
	}
	return entries
}

// text reads a name, for which null stands for none.
func (p *schemaParser) text(n *yaml.Node, what string) string {
	if n.Kind != yaml.ScalarNode {
		p.fail(n, "%s must be one name", what)
	}
	if n.Tag == "!!null" {
		return ""
	}
	return n.Value
}

func (p *schemaParser) table(table entry) TableSchema {
	t := TableSchema{Name: table.key, Types: map[string]Type{}}
	for _, e := range p.entries(table.value, fmt.Sprintf("the table %.100q", table.key)) {
		switch e.key {
		case "key", "pkey":
			t.Key = p.text(e.value, e.key)
		case "time", "time_col":
			t.Time = p.text(e.value, e.key)
		case "references", "fkeys":
			for _, r := range p.entries(e.value, e.key) {
				t.References = append(t.References, Reference{r.key, p.text(r.value, "the table of a reference")})
			}
		case "columns":
			for _, c := range p.entries(e.value, e.key) {
				word := strings.ToLower(p.text(c.value, "the type of a column"))
				t.Types[c.key] = Type(strings.TrimSuffix(strings.TrimSuffix(word, "_embedded"), "_tokenized"))
			}
		case "edges":
			if e.value.Kind != yaml.SequenceNode || len(e.value.Content) != 2 {
				p.fail(e.value, "edges must list two references, the source and the destination")
				break
			}
			t.Edges = []string{p.text(e.value.Content[0], "a source"), p.text(e.value.Content[1], "a destination")}
		default:
			p.fail(e.value, "the table %.100q has the unknown setting %.100q; there are key, time, references, edges and columns", t.Name, e.key)
		}
	}
	return t
}

// check refuses what is wrong with one table, whatever the others are.
func (t *TableSchema) check() error {
	if err := graph.CheckName(t.Name); err != nil {
		return invalid("%.100q cannot name a table: %v", t.Name, err)
	}
	if strings.Contains(t.Name, "/") {
		return invalid("%.100q cannot name a table, since it has a slash", t.Name)
	}
	for i, r := range t.References {
		if err := graph.CheckName("rev_" + referencePrefix + r.Column); err != nil || r.Column == "" {
			return invalid("table %q: the reference %.100q cannot name a relation: %v", t.Name, r.Column, cmp.Or(err, invalid("it is empty")))
		}
		if t.reference(r.Column) != i {
			return invalid("table %q has the reference %q twice", t.Name, r.Column)
		}
	}
	for column, kind := range t.Types {
		if kind != Ignore && !slices.Contains(featureTypes, kind) {
			return invalid("table %q: the column %.100q has the unknown type %.100q; there are numerical, categorical, multicategorical, "+
				"timestamp, embedding, text and ignore", t.Name, column, kind)
		}
	}
	if len(t.Edges) > 0 && (len(t.Edges) != 2 || len(t.References) != 2 || t.reference(t.Edges[0])+t.reference(t.Edges[1]) != 1) {
		return invalid("table %q is edges, so it must have two references and name both in edges; give any other a type, such as categorical", t.Name)
	}
	return nil
}

// reference returns the place of a column among the references, or -1.
func (t *TableSchema) reference(column string) int {
	return slices.IndexFunc(t.References, func(r Reference) bool { return r.Column == column })
}

// JSON formats the schema as ParseSchema reads it, with a line for each setting.
func (s *Schema) JSON() []byte {
	var tables []string
	for _, t := range s.Tables {
		var settings, references, types []string
		for _, r := range t.References {
			references = append(references, quote(r.Column)+": "+quote(r.Table))
		}
		for column, kind := range t.Types {
			types = append(types, quote(column)+": "+quote(string(kind)))
		}
		slices.Sort(types)
		add := func(given bool, key, value string) {
			if given {
				settings = append(settings, "\n    "+quote(key)+": "+value)
			}
		}
		add(t.Key != "", "key", quote(t.Key))
		add(t.Time != "", "time", quote(t.Time))
		add(references != nil, "references", "{"+strings.Join(references, ", ")+"}")
		if len(t.Edges) == 2 {
			add(true, "edges", "["+quote(t.Edges[0])+", "+quote(t.Edges[1])+"]")
		}
		add(types != nil, "columns", "{"+strings.Join(types, ", ")+"}")
		tables = append(tables, "\n  "+quote(t.Name)+": {"+strings.Join(settings, ",")+"\n  }")
	}
	return []byte("{" + strings.Join(tables, ",") + "\n}\n")
}

// quote escapes what JSON must, and also the controls that YAML refuses and that a terminal would obey.
func quote(text string) string {
	var b strings.Builder
	for _, c := range text {
		switch {
		case c == '"' || c == '\\':
			b.WriteString(`\` + string(c))
		case c < ' ' || c >= 0x7f && c <= 0xa0 || c >= 0x2028 && c <= 0x202e || c == 0xfeff || c == 0xfffe || c == 0xffff:
			fmt.Fprintf(&b, `\u%04x`, c)
		default:
			b.WriteRune(c)
		}
	}
	return `"` + b.String() + `"`
}
