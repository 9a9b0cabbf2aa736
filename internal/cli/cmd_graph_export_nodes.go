package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/ladle/ladle/internal/format/timestamp"
	"github.com/ladle/ladle/internal/ops"
)

var graphExportNodesCommand = command{
	name:    "graph export-nodes",
	args:    "FILE NAME OUT",
	summary: "Write predictions or embeddings beside the keys of their nodes",
	details: "OUT ends in .parquet, .csv, .tsv or .jsonl, and text may then end in .gz; - is standard output.\n" +
		"It gets a row for each node that is given, or else for every node in order. Row i of each of --arrays\n" +
		"goes in row i, and each of --tensors is gathered by node, as a sample's features are.\n" +
		"\nA tensor without keys needs exactly one row for each node of the type. --keys-of writes -1 as null.\n" +
		"A row of an array becomes nested lists, or in CSV and TSV the columns NAME_0, NAME_1 and so on, for\n" +
		"one dimension only. bfloat16 is written as float32.\n" +
		"\nIn Parquet, keys have the type that an imported table gave them. Dates are timestamps in nanoseconds\n" +
		"and UTC, with that zone only if the given times have a zone. The other formats write times as the\n" +
		"graph's input had them. OUT appears whole or not at all.",
	example: "ladle graph export-nodes run.ladle follows nodes.parquet --nodes 3,7",
	setup: func(f *flags) runner {
		req := ops.GraphExportNodesRequest{KeysOf: map[string]string{}}
		var nodes []int64
		var nodesFile, arrays string
		f.text(&req.Type, "type", "TYPE", "the node type, if the graph has several")
		numbers(f, &nodes, "nodes", "N,...", "the nodes that have these numbers", parseInts)
		f.text(&nodesFile, "nodes-file", "INPUT", "a file with the nodes' numbers")
		f.list(&req.Keys.Texts, "keys", "KEY,...", "the nodes that have these keys")
		f.exclude("nodes", "nodes-file", "keys")
		f.list(&req.Tensors, "tensors", "NAME,...", "stored tensors to write as columns")
		f.BoolVar(&req.NodeOrder, "node-order", false, "take row i of each tensor for node number i, though the nodes have keys")
		f.text(&arrays, "arrays", "INPUT", "a .npz, safetensors or .pt file, whose arrays are written as columns")
		f.Var(value{placeholder: "COLUMN=TYPE", parse: func(s string) error {
			cut := strings.LastIndex(s, "=")
			if cut <= 0 || cut == len(s)-1 {
				return fmt.Errorf("%.40q is not COLUMN=TYPE", s)
			}
			req.KeysOf[s[:cut]] = s[cut+1:]
			return nil
		}}, "keys-of", "a column of the numbers of nodes of a type, to write as their keys; it can be repeated")
		f.Var(value{placeholder: "T,...", parse: func(s string) (err error) {
			times := []string{s}
			if !timestamp.IsOneDate(s) {
				times, err = parseList(s)
			}
			req.Times.Texts = append(req.Times.Texts, times...)
			return err
		}}, "time", "the time of each row, or one for all, as a sample takes them")
		f.dateOrder(&req.DateOrder)
		f.text(&req.KeyColumn, "key-column", "NAME", "the name of the column of keys")
		f.text(&req.TimeColumn, "time-column", "NAME", "the name of the column of times")
		f.choice(&req.Format, "format", "the format, whatever OUT ends in", ops.TableFormats()...)
		f.tempDir(&req.TempDir)
		f.at(&req.At)
		return func(e *env, args []string) error {
			if err := f.needs(f.Changed("time"), "--time", "time-column", "date-order"); err != nil {
				return err
			}
			req.Name = args[1]
			req.Arrays = e.input(arrays)
			req.Nodes = e.input(nodesFile)
			if nodes != nil {
				req.Nodes = ops.IntegerInput("--nodes", nodes)
			}
			return exportNodes(e, args[0], args[2], req)
		}
	},
}

func exportNodes(e *env, file, out string, req ops.GraphExportNodesRequest) error {
	if err := outputAmong(&req.TensorOutput, out, ops.TableFormats()); err != nil {
		return err
	}
	var r *ops.GraphExportNodesReply
	err := e.outputTo(out, file, func(w io.Writer) (err error) {
		req.Output = w
		r, err = call(e, file, reads, ops.GraphExportNodes, req)
		return err
	})
	if err != nil {
		return err
	}
	e.notes(r.Notes)
	if out == "-" {
		return nil
	}
	return e.reply(r, func() {
		e.printf("wrote %s of %s at version %d to %s", counted(r.Rows, "node"), r.Name, r.Version, out)
	})
}
