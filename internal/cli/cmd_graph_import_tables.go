package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/ops"
)

var graphImportTablesCommand = command{
	name:    "graph import-tables",
	args:    "FILE NAME DIR",
	summary: "Build a temporal graph from tables with keys, or append a day to one",
	details: "Each file or folder of parts in DIR is a table, in CSV, TSV, JSON or Parquet. The schema is JSON or YAML:\n" +
		"\n  {\"orders\": {\"key\": \"id\", \"time\": \"at\", \"references\": {\"user\": \"users\"}}, \"users\": {\"key\": \"id\"}}\n\n" +
		"It may be DIR's own schema.json, schema.yaml or RelBench manifest.yaml. Without one, this prints a\n" +
		"proposal and imports nothing. An append remembers the schema. FILE is created if it is missing.\n" +
		"\nA table is named after its file, without the endings, and needs names for its columns. Hidden files\n" +
		"and documentation are left out; 'ladle files --tables DIR' shows the rest. A file that the schema\n" +
		"does not name becomes a table without a key, a time or references.\n" +
		"\nLists may be written as JSON, Python or NumPy prints them. Texts that are joined by | are lists too,\n" +
		"and in a column that the schema calls multicategorical so are those joined by , or ;.\n" +
		"\nAn appended table may be one partition, such as events/date=2024-02-01, whose path then gives that\n" +
		"column. For a table without a key, an append looks for repeats among the stored rows of the same\n" +
		"times, or among all of them if the table has no times.",
	example: "ladle graph import-tables run.ladle shop tables/ --schema tables/schema.yaml",
	setup: func(f *flags) runner {
		var req ops.GraphImportTablesRequest
		var schema string
		f.text(&schema, "schema", "INPUT", "the file that names the keys, times and references")
		f.BoolVar(&req.Append, "append", false, "add the rows to those that are there")
		f.BoolVar(&req.Overwrite, "overwrite", false, "replace any object of that name")
		f.exclude("append", "overwrite")
		f.choice(&req.Dangling, "dangling", "what to make of a reference to a key that no row has", "null")
		f.choice(&req.Duplicates, "duplicates", "which row to keep of those that have one key", "first", "last")
		f.choice(&req.Changed, "changed", "what to do with a stored row that comes with other values", "keep", "update")
		f.choice(&req.Repeats, "repeats", "what to do with a row that has no key and equals a stored one", "skip", "keep")
		f.choice(&req.MissingTime, "missing-time", "what to do with a row whose time is null", "drop")
		f.text(&req.Until, "until", "TIME", "leave out later rows, and take references to them as nulls")
		f.timeUnit(&req.TimeUnit)
		f.dateOrder(&req.DateOrder)
		f.separator(&req.Separator)
		f.tempDir(&req.TempDir)
		f.write(&req.Write)
		return func(e *env, args []string) (err error) {
			req.Name = args[1]
			var found string
			if req.Tables, found, err = e.listTables(args[2], schema, args[0]); err != nil {
				return err
			}
			if path := cmp.Or(schema, found); path != "" {
				if req.Schema, err = ops.ReadSchema(*e.input(path)); err != nil {
					return err
				}
			}
			if req.Schema == "" && !req.Append {
				return e.proposeSchema(req)
			}
			var erase func()
			req.Progress, erase = e.progress()
			r, err := call(e, args[0], creates, ops.GraphImportTables, req)
			erase()
			if err != nil {
				return err
			}
			e.notes(r.Notes)
			return e.reply(r, func() { printImported(e, r, !req.Append) })
		}
	},
}

// listTables returns the tables of a folder, apart from some files, and the path of the schema that it holds.
func (e *env) listTables(dir string, except ...string) (inputs []ops.TableInput, schema string, err error) {
	found, schema, err := infile.ListTables(e.files(), dir, except...)
	for i := 0; err == nil && i < len(found); i++ {
		var in ops.Input
		in, err = e.joinedInput([]string{found[i].Path})
		inputs = append(inputs, ops.TableInput{Name: found[i].Name, Input: in})
	}
	return inputs, schema, err
}

// proposeSchema prints a schema and nothing else, so that it can be saved. It fails, since nothing has been imported.
func (e *env) proposeSchema(req ops.GraphImportTablesRequest) error {
	progress, erase := e.progress()
	r, err := ops.GraphProposeSchema(e.ctx, nil, ops.GraphProposeSchemaRequest{Tables: req.Tables, Separator: req.Separator, TempDir: req.TempDir, Progress: progress})
	erase()
	if err != nil {
		return err
	}
	if err := e.reply(r, func() { _, _ = e.stdout.WriteString(r.Schema) }); err != nil { // a failed write shows at the flush
		return err
	}
	return usagef("nothing was imported, since there is no schema; check this proposal, save it, and pass it with --schema, " +
		"or pass --append to add to tables that were imported before")
}

func printImported(e *env, r *ops.GraphImportTablesReply, withTypes bool) {
	printSummary(e, r.GraphSummary)
	printTimes(e, r.Time)
	for _, t := range r.Imported {
		e.printf("%s: added %s%s%s%s", t.Name, counted(t.Added, "row"), when(t.Updated > 0, ", updated "+grouped(t.Updated)),
			when(t.Unchanged > 0, ", had "+grouped(t.Unchanged)+" already"), when(t.Dropped > 0, ", left out "+grouped(t.Dropped)))
		byType := map[string][]string{}
		for _, name := range slices.Sorted(maps.Keys(t.Columns)) {
			byType[string(t.Columns[name])] = append(byType[string(t.Columns[name])], name)
		}
		for _, kind := range slices.Sorted(maps.Keys(byType)) {
			if withTypes {
				e.printf("  %s: %s", kind, strings.Join(byType[kind], ", "))
			}
		}
	}
}
