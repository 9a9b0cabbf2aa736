package ops

import (
	"context"
	"io"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tables"
)

// A TableInput is the files of one table.
type TableInput struct {
	Name  string
	Input Input
}

func sourcesOf(inputs []TableInput) (sources []tables.Source) {
	for _, in := range inputs {
		source := tables.Source{Name: in.Name}
		for _, file := range filesOf(in.Input) {
			source.Parts = append(source.Parts, graph.Part{Name: file.Name, Open: file.open, Partitions: file.Partitions})
		}
		sources = append(sources, source)
	}
	return sources
}

// GraphImportTablesRequest builds a graph from tables, or appends to one.
type GraphImportTablesRequest struct {
	Name   string
	Tables []TableInput
	// Schema is the text of one, in JSON or YAML.
	Schema string
	// These are as in tables.Options.
	Append, Overwrite                                   bool
	Dangling, Duplicates, Changed, Repeats, MissingTime string
	Until, TimeUnit, DateOrder, Separator               string
	Write
	TempDir  string `wire:"-"`
	Progress Progress
}

// GraphImportTablesReply describes the graph as it now is, and what became of each table's rows.
type GraphImportTablesReply struct {
	GraphSummary
	Imported []tables.TableSummary `json:"imported"`
	Notes    []string              `json:"notes"`
}

// ReadSchema returns the text of a schema that it has checked, so that an error names its file.
func ReadSchema(in Input) (string, error) {
	r, release, err := in.open()
	if err != nil {
		return "", err
	}
	defer release()
	text, err := io.ReadAll(io.LimitReader(r, tables.MaxSchemaBytes+1))
	if err != nil {
		return "", invalid("cannot read %s: %v", in.Name, err)
	}
	_, err = tables.ParseSchema(text)
	return string(text), about(in.Name, err)
}

// GraphImportTables imports tables in one commit.
func GraphImportTables(ctx context.Context, call *Call, req GraphImportTablesRequest) (_ *GraphImportTablesReply, err error) {
	opts := tables.Options{
		Append: req.Append, Overwrite: req.Overwrite,
		Dangling: req.Dangling, Duplicates: req.Duplicates, Changed: req.Changed, Repeats: req.Repeats, MissingTime: req.MissingTime,
		Until: req.Until, TimeUnit: req.TimeUnit, DateOrder: req.DateOrder, Separator: req.Separator,
		TempDir: req.TempDir, Progress: req.Progress.ofGraph(),
	}
	if req.Schema != "" {
		if opts.Schema, err = tables.ParseSchema([]byte(req.Schema)); err != nil {
			return nil, err
		}
	}
	reply := new(GraphImportTablesReply)
	version, err := req.update(ctx, call, func(tx *store.Tx) error {
		summary, err := tables.Import(ctx, tx, req.Name, sourcesOf(req.Tables), opts)
		if err != nil {
			return err
		}
		g, err := graph.Open(tx, req.Name)
		if err == nil {
			*reply = GraphImportTablesReply{summarize(g, req.Name), orEmpty(summary.Tables), orEmpty(summary.MarkedNotes())}
		}
		return err
	}, req.Name)
	if err != nil {
		return nil, err
	}
	reply.Version = version
	return reply, nil
}

// GraphProposeSchemaRequest has some tables whose schema is not known.
type GraphProposeSchemaRequest struct {
	Tables    []TableInput
	Separator string
	TempDir   string `wire:"-"`
	Progress  Progress
}

// GraphProposeSchemaReply has a schema as the text of JSON.
type GraphProposeSchemaReply struct {
	Schema string `json:"schema"`
}

// GraphProposeSchema suggests a schema. It needs no Ladle file, so the call may be nil.
func GraphProposeSchema(ctx context.Context, _ *Call, req GraphProposeSchemaRequest) (*GraphProposeSchemaReply, error) {
	opts := tables.Options{Separator: req.Separator, TempDir: req.TempDir, Progress: req.Progress.ofGraph()}
	schema, err := tables.Propose(ctx, sourcesOf(req.Tables), opts)
	if err != nil {
		return nil, err
	}
	return &GraphProposeSchemaReply{string(schema.JSON())}, nil
}
