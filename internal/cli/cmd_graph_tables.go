package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/store"
)

var graphTablesCommand = command{
	name:    "graph tables",
	args:    "FILE NAME",
	summary: "Describe the tables that a graph was imported from",
	example: "ladle graph tables run.ladle store",
	setup: func(f *flags) runner {
		var req ops.GraphTablesRequest
		f.BoolVar(&req.Categories, "categories", false, "also list each column's categories, in order of code")
		f.at(&req.At)
		return func(e *env, args []string) error {
			req.Name = args[1]
			r, err := call(e, args[0], reads, ops.GraphTables, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() { printTables(e, r) })
		}
	},
}

func printTables(e *env, r *ops.GraphTablesReply) {
	e.printf("version %d: %s", r.Version, counted(len(r.Tables), "table"))
	for _, t := range r.Tables {
		e.printf("%s: %s%s", t.Name, counted(t.Rows, "row"), when(t.EdgeType != "", ", which are the edges "+t.EdgeType))
		var rows [][]any
		if t.Key != "" {
			rows = append(rows, []any{"  " + t.Key, "key"})
		}
		for _, reference := range t.References {
			rows = append(rows, []any{"  " + reference.Column, "refers to " + reference.Table})
		}
		for _, c := range t.Columns {
			kind := string(c.Type) + when(c.Dim > 0, " of "+grouped(c.Dim)) + when(c.Name == t.Time, ", the time of the row")
			rows = append(rows, []any{"  " + c.Name, kind, string(c.Categories)})
		}
		e.table(rows)
	}
}

var graphColumnStatsCommand = command{
	name:    "graph column-stats",
	args:    "FILE NAME",
	summary: "Describe the values in each column of a graph's tables",
	details: "The statistics are exact, and are computed from the version that is read. A table without times\n" +
		"counts whole, even with --before.",
	example: "ladle graph column-stats run.ladle store --before 2024-03-03",
	setup: func(f *flags) runner {
		var req ops.GraphColumnStatsRequest
		f.list(&req.Tables, "tables", "TABLE,...", "only these tables")
		f.text(&req.Before, "before", "TIME", "count only the earlier rows of tables that have times")
		f.dateOrder(&req.DateOrder)
		f.at(&req.At)
		return func(e *env, args []string) error {
			req.Name = args[1]
			r, err := call(e, args[0], reads, ops.GraphColumnStats, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() {
				e.printf("version %d", r.Version)
				for _, t := range r.Tables {
					e.printf("%s: %s", t.Name, counted(t.Rows, "row"))
					var rows [][]any
					for _, c := range t.Columns {
						rows = append(rows, []any{"  " + c.Name, c.Type, counted(c.Nulls, "null"), describeColumn(c)})
					}
					e.table(rows)
				}
			})
		}
	},
}

func describeColumn(c ops.ColumnStats) string {
	date := func(micros *int64) string { return time.UnixMicro(*micros).UTC().Format(time.RFC3339) }
	switch {
	case c.Mean != nil:
		return fmt.Sprintf("%.6g to %.6g, median %.6g, mean %.6g, deviation %.6g", c.Quantiles[0], c.Quantiles[4], c.Quantiles[2], *c.Mean, *c.Std)
	case c.Median != nil:
		return date(c.Oldest) + " to " + date(c.Newest) + ", median " + date(c.Median)
	case len(c.Codes) > 0:
		return grouped(len(c.Codes)) + " distinct: " + ops.Abridged(c.Categories)
	}
	return ""
}

var graphRowsCommand = command{
	name:    "graph rows",
	args:    "FILE NAME",
	summary: "Show the table rows behind a batch, and the version that added each",
	details: "A batch is what 'ladle graph sample --json' prints. It is read at its own version.\n" +
		"\nNumbers come back as float64, or as float32 if they came so, and dates to the microsecond in UTC.",
	example: "ladle graph rows run.ladle store --keys orders=1001,1002",
	setup: func(f *flags) runner {
		req := ops.GraphRowsRequest{Keys: map[string][]string{}}
		var batch string
		f.text(&batch, "batch", "INPUT", "a file with a sample as JSON")
		f.byType("keys", "KEY,...", "the rows of the table TYPE that have these keys", func(table, text string) error {
			keys, err := parseList(text)
			req.Keys[table] = append(req.Keys[table], keys...)
			return err
		})
		f.oneOf("batch", "keys")
		f.at(&req.At)
		f.exclude("batch", "at")
		return func(e *env, args []string) error {
			req.Name = args[1]
			if batch != "" {
				if err := e.readBatch(batch, &req); err != nil {
					return err
				}
			}
			r, err := call(e, args[0], reads, ops.GraphRows, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() { printRows(e, r) })
		}
	},
}

// maxBatchBytes limits a sample that is read from a file.
const maxBatchBytes = 1 << 30

func (e *env) readBatch(path string, req *ops.GraphRowsRequest) error {
	r, release, err := e.openInput(path)
	if err != nil {
		return err
	}
	defer release()
	var sample struct {
		Version              uint64
		Node, Row, Col, Edge map[string][]int64
	}
	if err := json.NewDecoder(io.LimitReader(r, maxBatchBytes)).Decode(&sample); err != nil || sample.Node == nil {
		return errs.New(store.ErrInvalid, "%s is not a sample of a graph with several types, as 'ladle graph sample --json' prints one", e.input(path).Name)
	}
	req.At = strconv.FormatUint(sample.Version, 10)
	req.Node, req.Row, req.Col, req.Edge = sample.Node, sample.Row, sample.Col, sample.Edge
	return nil
}

func printRows(e *env, r *ops.GraphRowsReply) {
	for _, set := range append(r.Nodes, r.Edges...) {
		if len(set.Row) == 0 {
			continue
		}
		e.printf("%s: %s%s", set.Type, counted(len(set.Row), "row"), when(set.Type != set.Table, " of "+set.Table))
		rows := [][]any{{"  row", "version"}}
		for i, row := range set.Row {
			rows = append(rows, []any{fmt.Sprint("  ", row), fmt.Sprint(set.Added[i], when(set.Updated[i] > 0, fmt.Sprint(", updated in ", set.Updated[i])))})
		}
		for _, c := range set.Columns {
			var values []json.RawMessage
			_ = json.Unmarshal(c.Values, &values) // it is a list
			rows[0] = append(rows[0], c.Name)
			for i, value := range values {
				rows[i+1] = append(rows[i+1], ops.Abridged(value))
			}
		}
		e.table(rows)
	}
	for _, c := range r.Commits {
		e.printf("%s", strings.TrimSpace(fmt.Sprintf("version %d: %s %s", c.Version, c.Time.Format(time.RFC3339), c.Message)))
	}
}
