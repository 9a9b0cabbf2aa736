package cli

import (
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/ops"
)

var tensorShowCommand = command{
	name:    "tensor show",
	args:    "FILE NAME",
	summary: "Describe a tensor or a group, and print some values",
	details: "Without --slice it prints all of a small tensor, and a corner of a large one.\n" +
		"With --json, values is nested lists, in which NaN, Infinity and -Infinity are strings.",
	example: "ladle tensor show run.ladle codes --slice 1:3",
	setup: func(f *flags) runner {
		var req ops.TensorShowRequest
		f.slice(&req.Slice)
		f.tensorRef(&req.TensorRef)
		return func(e *env, args []string) error {
			req.Name = args[1]
			r, err := call(e, args[0], reads, ops.TensorShow, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() { printShown(e, r) })
		}
	},
}

func printShown(e *env, r *ops.TensorShowReply) {
	printTensor(e, r.TensorSummary)
	if r.Tensors == nil {
		if !slices.Equal(r.Shown, r.Shape) {
			e.printf("showing %v of it", r.Shown)
		}
		printArray(e, r.Values, func(row int) string { return rowLabel(r.FirstRow+int64(row), r.Keys, row) })
		return
	}
	var rows [][]any
	for _, t := range r.Tensors {
		rows = append(rows, []any{"  " + t.Name, t.DType, t.Shape, byteSize(t.Bytes)})
	}
	e.table(rows)
	for _, key := range slices.Sorted(maps.Keys(r.Metadata)) {
		e.printf("metadata %q: %.200q", key, r.Metadata[key])
	}
}

var tensorGatherCommand = command{
	name:    "tensor gather",
	args:    "FILE NAME",
	summary: "Read some rows of a tensor, or what lies at some locations",
	details: "Locations are integers of shape [L, D], in a file or written out as in [[0,1],[2,-1]]. Their first\n" +
		"--dims columns index the first dimensions. A negative index counts from the end.\n" +
		"An index out of range is an error, with exit code 3. In a tensor of shape [4, 5, 6], the locations\n" +
		"[[0,1,9],[3,-1,9]] with --dims 2 give the shape [2, 6].",
	example: "ladle tensor gather run.ladle codes --rows 2,0,-1",
	setup: func(f *flags) runner {
		var req ops.TensorGatherRequest
		var locations string
		var out ops.TensorOutput
		rowsFile := f.rowChoice(&req.RowChoice)
		f.text(&locations, "locations", "INPUT", "the locations")
		f.oneOf("rows", "ids", "rows-file", "locations")
		count(f, &req.Dims, "dims", 1, "how many columns of the locations to use (default all)")
		output := f.StringP("output", "o", "", "write the result to `OUT`, in any format of 'tensor export'")
		f.choice(&out.Format, "format", "the format, whatever OUT ends in", ops.TensorFormats()...)
		f.tensorRef(&req.TensorRef)
		return func(e *env, args []string) (err error) {
			if err = f.needs(locations != "", "--locations", "dims"); err == nil && f.Changed("output") {
				err = tensorOutput(&out, *output)
			} else if err == nil {
				err = f.needs(false, "--output", "format")
			}
			if err != nil {
				return err
			}
			req.Name = args[1]
			req.RowsFile = e.input(*rowsFile)
			req.Locations = e.input(locations)
			if strings.HasPrefix(locations, "[") {
				req.Locations = &ops.Input{Name: "--locations", Open: func() (io.Reader, func(), error) {
					return strings.NewReader(locations), func() {}, nil
				}}
			}
			return gatherTensor(e, args[0], *output, out, req)
		}
	},
}

func gatherTensor(e *env, file, path string, out ops.TensorOutput, req ops.TensorGatherRequest) error {
	r, err := call(e, file, reads, ops.TensorGather, req)
	if err == nil && path == "" {
		err = r.Values.CheckPrintable()
	} else if err == nil {
		err = e.outputTo(path, file, func(w io.Writer) error {
			out.Output = w
			return out.WriteArray(e.ctx, r.Values)
		})
		r.Values = ops.Array{}
	}
	if err != nil || path == "-" {
		return err
	}
	return e.reply(r, func() {
		e.printf("version %d: %v %v%s", r.Version, r.DType, r.Shape, when(path != "", ", written to "+path))
		if path == "" {
			printArray(e, r.Values, nil)
		}
	})
}

var tensorLookupCommand = command{
	name:    "tensor lookup",
	args:    "FILE NAME ID",
	summary: "Find rows by a whole semantic ID, or by its first codes",
	details: "NAME is a tensor that 'tensor dedup' made. The rows come in the order of their IDs.",
	example: "ladle tensor lookup run.ladle ids 7,1",
	setup: func(f *flags) runner {
		var req ops.TensorLookupRequest
		count(f, &req.Limit, "limit", 1, "give no more rows than this")
		f.at(&req.At)
		return func(e *env, args []string) (err error) {
			if req.Prefix, err = parseInts(args[2]); err != nil {
				return usagef("ID must be codes such as 7,1,4: %v", err)
			}
			req.Name = args[1]
			r, err := call(e, args[0], reads, ops.TensorLookup, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() {
				e.printf("version %d: %s%s", r.Version, counted(r.Total, "row"), when(int64(len(r.Rows)) < r.Total, ", of which the first "+strconv.Itoa(len(r.Rows))))
				printArray(e, r.IDs, func(i int) string { return rowLabel(r.Rows[i], r.Keys, i) })
			})
		}
	},
}

var tensorExportCommand = command{
	name:    "tensor export",
	args:    "FILE NAME OUT",
	summary: "Write a tensor or a group to a file",
	details: "OUT ends in .npy, .npz, .safetensors, .pt, .parquet, .csv, .tsv or .jsonl, and text may then end in\n" +
		".gz; - is standard output. A whole group needs .npz, .safetensors or .pt.\n" +
		"A float --dtype leaves a group's integers and bools alone.",
	example: "ladle tensor export run.ladle ids ids.pt",
	setup: func(f *flags) runner {
		var req ops.TensorExportRequest
		f.slice(&req.Slice)
		f.text(&req.DType, "dtype", "DTYPE", "convert to this, such as float32")
		f.choice(&req.Format, "format", "the format, whatever OUT ends in", ops.TensorFormats()...)
		f.tensorRef(&req.TensorRef)
		return func(e *env, args []string) error {
			if err := tensorOutput(&req.TensorOutput, args[2]); err != nil {
				return err
			}
			var r *ops.TensorExportReply
			err := e.outputTo(args[2], args[0], func(w io.Writer) (err error) {
				var erase func()
				req.Name, req.Output = args[1], w
				req.Progress, erase = e.progress()
				defer erase()
				r, err = call(e, args[0], reads, ops.TensorExport, req)
				return err
			})
			if err != nil {
				return err
			}
			e.notes(r.Notes)
			if args[2] == "-" {
				return nil
			}
			return e.reply(r, func() {
				r.Keyed = false // the note says if they were left out
				e.printf("wrote %s at version %d to %s: %s", r.Name, r.Version, args[2], r.Words())
			})
		}
	},
}
