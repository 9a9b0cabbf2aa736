package cli

import (
	"cmp"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/format/edgefile"
	"github.com/ladle/ladle/internal/ops"
)

var graphExportCommand = command{
	name:    "graph export",
	args:    "FILE NAME OUT",
	summary: "Write a graph's edges, in their original order",
	details: "OUT ends in .csv, .tsv, .txt, .mtx or .npy, and then .gz to compress it; - is standard output.\n" +
		"The reverse edges of an undirected graph follow the others.\n" +
		"\nAfter a delete, an edge's row is no longer its id; --column id gives the ids.",
	example: "ladle graph export run.ladle follows follows.csv.gz",
	setup: func(f *flags) runner {
		var req ops.GraphExportRequest
		f.edgeType(&req.Type)
		f.choice(&req.Format, "format", "the format, whatever OUT ends in", "text", "csv", "tsv", "mtx", "npy")
		f.choice(&req.Column, "column", "write only this for each edge, as .npy", "id", "time", "weight")
		f.tempDir(&req.TempDir)
		f.at(&req.At)
		return func(e *env, args []string) error {
			req.Name = args[1]
			if args[2] != "-" {
				return exportGraph(e, args[0], args[2], req)
			}
			if e.json {
				return usagef("--json cannot share standard output with the edges")
			}
			return e.printData(func(w io.Writer) error {
				req.Output = w
				_, err := call(e, args[0], reads, ops.GraphExport, req)
				return err
			})
		}
	},
}

func exportGraph(e *env, file, out string, req ops.GraphExportRequest) error {
	format, _, _ := edgefile.FormatOf(out)
	req.Format = cmp.Or(req.Format, format)
	if req.Format == "" {
		return usagef("%q does not end in .csv, .tsv, .txt, .mtx or .npy, so --format is needed", out)
	}
	req.Gzip = strings.EqualFold(filepath.Ext(out), ".gz")
	req.TempDir = cmp.Or(req.TempDir, scratchDir(out, file))
	var r *ops.GraphExportReply
	err := e.writeOutput(out, file, func(w io.Writer) (err error) {
		req.Output = w
		r, err = call(e, file, reads, ops.GraphExport, req)
		return err
	})
	if err != nil {
		return err
	}
	return e.reply(r, func() {
		ids := pluralIDs(r.IDs.Values[0])
		if len(slices.Compact(r.IDs.Values)) > 1 {
			ids = "keys and indexes"
		}
		e.printf("wrote %s of %s at version %d to %s, as %s", counted(r.Edges, "edge"), r.Name, r.Version, out, ids)
	})
}
