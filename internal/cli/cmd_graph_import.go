package cli

import (
	"fmt"

	"github.com/ladle/ladle/internal/ops"
)

var graphImportCommand = command{
	name:    "graph import",
	args:    "FILE NAME INPUT",
	summary: "Build a graph from an edge list",
	details: "INPUT is SNAP text, CSV, TSV, Matrix Market, a NumPy edge index (.npy) or a SciPy matrix\n" +
		"(.npz), gzipped or not; - is standard input. FILE is created if it is missing.",
	example: "ladle graph import run.ladle friends edges.csv --src follower --dst followed --undirected",
	setup: func(f *flags) runner {
		req := ops.GraphImportRequest{IDs: "auto"}
		f.text(&req.Src, "src", "COLUMN", "the column of sources, by name or by number from 1")
		f.text(&req.Dst, "dst", "COLUMN", "the column of destinations")
		f.BoolVar(&req.Undirected, "undirected", false, "add the reverse of every edge")
		f.choice(&req.IDs, "ids", "what the node ids are", "auto", "index", "key")
		count(f, &req.NumNodes, "num-nodes", 1, "the number of nodes, which makes the ids indexes")
		f.BoolVar(&req.Overwrite, "overwrite", false, "replace any object called NAME, from this version on")
		f.choice(&req.Format, "format", "the format, if detection fails", "text", "csv", "tsv", "mtx", "npy", "npz")
		header := f.Bool("header", false, "the first row names the columns")
		noHeader := f.Bool("no-header", false, "the first row is an edge")
		f.text(&req.Separator, "separator", "CHAR", "what separates the columns, if detection fails")
		f.tempDir(&req.TempDir)
		f.message(&req.Message)
		return func(e *env, args []string) error {
			if *header && *noHeader {
				return usagef("--header cannot go with --no-header")
			}
			if *noHeader || f.Changed("header") {
				req.Header = header
			}
			return importGraph(e, args[0], args[1], args[2], req)
		}
	},
}

func importGraph(e *env, file, name, input string, req ops.GraphImportRequest) error {
	in, inputName, release, err := e.openInput(input)
	if err != nil {
		return err
	}
	defer release()
	report, erase := e.progress()
	req.Name, req.Input, req.InputName, req.Progress = name, in, inputName, report
	r, err := call(e, file, creates, ops.GraphImport, req)
	erase()
	if ops.CodeOf(err) == ops.CodeExists {
		return fmt.Errorf("%w; --overwrite replaces it", err)
	}
	if err != nil {
		return err
	}
	for _, note := range r.Notes {
		e.notef("%s", note)
	}
	return e.reply(r, func() {
		e.printf("version %d: %s has %s and %s", r.Version, r.Name, counted(r.Nodes, "node"), counted(r.Edges, "edge"))
		if r.IDsReason != "" {
			e.printf("node ids are %s, because %s", pluralIDs(r.IDs), r.IDsReason)
		}
	})
}

func pluralIDs(ids string) string {
	if ids == "key" {
		return "keys"
	}
	return "indexes"
}
