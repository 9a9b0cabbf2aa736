package tables

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/format/timestamp"
	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/store"
)

// referencePrefix starts the name of a reference's relation, as in RelBench.
const referencePrefix = "f2p_"

// catalogName is the dict that describes a graph's tables.
func catalogName(graph string) string { return graph + "/tables" }

// edgeRowsName is a graph without edges. It holds the keys and times of the rows that are edges in the main graph.
func edgeRowsName(graph string) string { return graph + "/edge-rows" }

// A catalog is the item "schema" of that dict.
type catalog struct {
	Tables     []*Table `json:"tables"`
	StatsUntil string   `json:"stats_until,omitempty"`
}

// A Table describes one stored table.
type Table struct {
	Name string `json:"name"`
	Rows int64  `json:"rows"`
	Key  string `json:"key,omitempty"`
	// IntegerKeys says that every key is a whole number.
	IntegerKeys bool `json:"integer_keys,omitempty"`
	// UUIDKeys says that the keys came in Parquet's type for UUIDs, and that every later one is a UUID too.
	UUIDKeys   bool        `json:"uuid_keys,omitempty"`
	Time       string      `json:"time,omitempty"`
	References []Reference `json:"references,omitempty"`
	// Edges says that the rows are edges, from the first reference to the second.
	Edges bool `json:"edges,omitempty"`
	// Columns has the features, sorted by name.
	Columns []Column `json:"columns"`
	// Header has the names of all the stored columns, in the order of the first file.
	Header  []string `json:"header"`
	Ignored []string `json:"ignored,omitempty"`
	// DateOrder is "dmy" or "mdy", if the times have shown which.
	DateOrder string `json:"date_order,omitempty"`
}

// A Column describes one feature.
type Column struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
	// Dim is the length of an embedding.
	Dim int `json:"dim,omitempty"`
	// Values is "integer" or "bool" for categories that are such, in any spelling. It is "float32" for numbers that
	// came as that, and have no exact copy.
	Values string `json:"values,omitempty"`
	// Separator stands between the categories of a text that is no list.
	Separator string `json:"separator,omitempty"`
	// Unit is what a timestamp counts if it is a bare number. DateOrder is as in Table.
	Unit      string `json:"unit,omitempty"`
	DateOrder string `json:"date_order,omitempty"`
}

// The choices of Column.Values.
const (
	integerValues = "integer"
	boolValues    = "bool"
	float32Values = "float32"
)

// Relation returns the type of the edges that reference i gives. That of a table of edges is the same for both.
func (t *Table) Relation(i int) graph.EdgeType {
	if t.Edges {
		return graph.EdgeType{Src: t.References[0].Table, Name: t.Name, Dst: t.References[1].Table}
	}
	return graph.EdgeType{Src: t.Name, Name: referencePrefix + t.References[i].Column, Dst: t.References[i].Table}
}

func (c *catalog) find(name string) *Table {
	if i := slices.IndexFunc(c.Tables, func(t *Table) bool { return t.Name == name }); i >= 0 {
		return c.Tables[i]
	}
	return nil
}

// check refuses references that lead nowhere, and what no import would have written.
func (c *catalog) check() error {
	if slices.Contains(c.Tables, nil) {
		return invalid("a table is null")
	}
	for _, t := range c.Tables {
		if t.Edges && len(t.References) != 2 || slices.ContainsFunc(t.Columns, func(c Column) bool {
			return !slices.Contains(featureTypes, c.Type) || (c.Type == Embedding) != (c.Dim > 0) || c.Dim > maxDim || !timestamp.Unit(c.Unit).Valid()
		}) {
			return invalid("table %q is described wrongly", t.Name)
		}
		for _, r := range t.References {
			switch target := c.find(r.Table); {
			case target == nil:
				return invalid("table %q: %q refers to %.100q, which is not a table", t.Name, r.Column, r.Table)
			case target.Key == "":
				return invalid("table %q: %q refers to %q, which has no key in the schema", t.Name, r.Column, r.Table)
			case target.Edges:
				return invalid("table %q: %q refers to %q, whose rows are edges; only nodes can be referred to", t.Name, r.Column, r.Table)
			}
		}
	}
	return nil
}

// A receipt is the item "import N" of the dict. It describes one import.
type receipt struct {
	// Version is that of its commit. The next import fills it in, so that it outlasts a gc.
	Version store.Version `json:"version,omitempty"`
	// Tables has those that got rows or changes.
	Tables map[string]tableReceipt `json:"tables"`

	unstamped bool // the stored item lacks its Version
}

type tableReceipt struct {
	// Rows counts the table's rows after the import, and EdgeIDs the edge ids of each reference.
	Rows    int64   `json:"rows"`
	EdgeIDs []int64 `json:"edge_ids,omitempty"`
	// Latest is the latest time of the rows that it added.
	Latest int64 `json:"latest,omitempty"`
}

func receiptKey(i int) string { return "import " + strconv.Itoa(i) }

func setItem(d *mutlog.Dict, key string, value any) error {
	text, err := json.Marshal(value)
	if err == nil {
		value, err = mutlog.ParseJSON(text)
	}
	if err != nil {
		return err
	}
	return d.Set(key, value)
}

func getItem(d *mutlog.Dict, key string, into any) error {
	value, err := d.Get(key)
	if err != nil {
		return err
	}
	text, err := mutlog.AppendJSON(nil, value)
	if err == nil && json.Unmarshal(text, into) != nil {
		err = invalid("its item %q is not as an import wrote it", key)
	}
	return err
}

// ErrNoTables is a graph that was not imported from tables. It is a store.ErrNotFound too.
var ErrNoTables = errs.New(store.ErrNotFound, "the graph has no tables")

// Tables reads the tables of one version of a graph. It works while the snapshot or transaction that it came from is
// open, and is for one goroutine.
type Tables struct {
	catalog  catalog
	from     store.Reader
	name     string
	dict     *mutlog.Dict
	graph    *graph.Graph
	edgeRows *graph.Graph // nil unless some table is edges
}

// Open opens the tables of the graph called name. It reads no row.
func Open(from store.Reader, name string) (_ *Tables, err error) {
	ts := &Tables{from: from, name: name}
	if ts.graph, err = graph.Open(from, name); err != nil {
		return nil, err
	}
	if ts.dict, err = mutlog.OpenDict(from, catalogName(name)); errors.Is(err, store.ErrNotFound) {
		return nil, errs.New(ErrNoTables, "graph %q was not imported from tables", name)
	}
	if err == nil {
		err = getItem(ts.dict, "schema", &ts.catalog)
	}
	if err == nil {
		err = ts.catalog.check()
	}
	if err != nil {
		return nil, fmt.Errorf("the dict %q: %w", catalogName(name), err)
	}
	if slices.ContainsFunc(ts.catalog.Tables, func(t *Table) bool { return t.Edges }) {
		if ts.edgeRows, err = graph.Open(from, edgeRowsName(name)); err != nil {
			return nil, err
		}
	}
	for _, t := range ts.catalog.Tables {
		nodes, err := ts.rowsOf(t).NodeType(t.Name)
		if err != nil || nodes.Count != t.Rows || nodes.Keyed != (t.Key != "") || nodes.Timed != (t.Time != "") {
			return nil, invalid("the nodes of graph %q no longer fit its table %q, since they were changed without it; "+
				"roll that change back, or remove %q to keep a plain graph", name, t.Name, catalogName(name))
		}
	}
	return ts, nil
}

// rowsOf returns the graph that has a node for each row of a table.
func (ts *Tables) rowsOf(t *Table) *graph.Graph {
	if t.Edges {
		return ts.edgeRows
	}
	return ts.graph
}

// Graph is the graph at the same version.
func (ts *Tables) Graph() *graph.Graph { return ts.graph }

// All describes the tables, in the order of the schema. The caller must not change them.
func (ts *Tables) All() []*Table { return ts.catalog.Tables }

// StatsUntil is that of the schema.
func (ts *Tables) StatsUntil() string { return ts.catalog.StatsUntil }

// Table describes one table. An unknown one is store.ErrNotFound.
func (ts *Tables) Table(name string) (*Table, error) {
	if t := ts.catalog.find(name); t != nil {
		return t, nil
	}
	return nil, errs.New(store.ErrNotFound, "graph %q has no table %.100q", ts.name, name)
}

// receipts returns every import so far, with its version. That is 0 while its transaction is open.
func (ts *Tables) receipts(ctx context.Context) ([]receipt, error) {
	items, err := ts.dict.Len()
	receipts := make([]receipt, max(items-1, 0))
	for i := 0; err == nil && i < len(receipts); i++ {
		if err = getItem(ts.dict, receiptKey(i), &receipts[i]); err == nil && receipts[i].Version == 0 {
			receipts[i].unstamped = true
			receipts[i].Version, err = ts.versionOf(ctx, receiptKey(i))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the dict %q: %w", catalogName(ts.name), err)
	}
	return receipts, nil
}

// versionOf finds the commit that added an item which has not been written since.
func (ts *Tables) versionOf(ctx context.Context, key string) (store.Version, error) {
	value, err := ts.dict.Get(key)
	if err != nil {
		return 0, err
	}
	var found *store.Version
	for record, err := range ts.dict.History(ctx, key) {
		if err != nil {
			return 0, err
		}
		if record.Op == mutlog.New && reflect.DeepEqual(record.Value, value) { // a rollback may have undone others
			found = &record.Version
		}
	}
	from, canStat := ts.from.(interface {
		Stat(name string) (store.Info, error)
	})
	if found != nil || !canStat {
		return *cmp.Or(found, new(store.Version)), nil
	}
	info, err := from.Stat(catalogName(ts.name)) // a gc has discarded the record
	return info.Changed, err
}
