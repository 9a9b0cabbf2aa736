package cli

import (
	"errors"
	"strconv"

	"github.com/ladle/ladle/internal/ops"
)

var tensorImportCommand = command{
	name:    "tensor import",
	args:    "FILE NAME INPUT...",
	summary: "Store a tensor or a state_dict, or add rows to a tensor",
	details: "INPUT is .npy, .npz, safetensors, PyTorch .pt, Parquet, CSV or JSON Lines; - is standard input. A\n" +
		"file that names its tensors is stored as a group, unless --key takes one. FILE is created if it\n" +
		"is missing. A group keeps the order of its tensors, and a safetensors file's metadata. --by lasts\n" +
		"until the tensor is replaced, and a graph's sample refuses to gather the rows in any other way." + severalFiles,
	example: "ladle tensor import run.ladle x features.csv --dtype float32",
	setup: func(f *flags) runner {
		var req ops.TensorImportRequest
		f.appendOrOverwrite(&req.Append, &req.Overwrite)
		f.choice(&req.By, "by", "whether the rows are a graph's nodes or edges in order, or belong to it as a whole", "node", "edge", "graph")
		f.tensorReading(&req.TensorReading)
		f.write(&req.Write)
		return func(e *env, args []string) (err error) {
			if req.Input, err = e.joinedInput(args[2:]); err != nil {
				return err
			}
			var erase func()
			req.Name = args[1]
			req.Progress, erase = e.progress()
			r, err := call(e, args[0], creates, ops.TensorImport, req)
			erase()
			if err != nil {
				return err
			}
			return replyWritten(e, r, r.TensorWriteReply, func() {
				if r.Added != nil {
					e.printf("added %s, with the numbers from %d on", counted(*r.Added, "row"), *r.FirstRow)
				}
			})
		}
	},
}

var tensorPublishCommand = command{
	name:    "tensor publish",
	args:    "FILE NAME INPUT",
	summary: "Replace a state_dict, and free its earlier states",
	details: "INPUT is .npz, safetensors or PyTorch .pt. Earlier states stay only where a tag or a reader keeps them,\n" +
		"so the file does not grow. 'tensor export' gives the newest, with its number. FILE is created if it is missing.\n" +
		"It waits for a running gc, backup or check, and refuses to replace an object that was not published.",
	example: "ladle tensor publish run.ladle policy weights.npz --number 100",
	setup: func(f *flags) runner {
		var req ops.TensorPublishRequest
		var number int64
		count(f, &number, "number", 0, "what readers know it by (default one more than the last, or 0)")
		f.text(&req.DType, "dtype", "DTYPE", "convert the floats to this, such as bfloat16")
		f.choice(&req.Format, "format", "the format, whatever INPUT ends in", ops.NamedFormats()...)
		f.write(&req.Write)
		return func(e *env, args []string) error {
			if f.Changed("number") {
				req.Number = &number
			}
			var erase func()
			req.Name, req.Input = args[1], *e.input(args[2])
			req.Progress, erase = e.progress()
			r, err := call(e, args[0], creates, ops.TensorPublish, req)
			erase()
			if err != nil {
				return err
			}
			return replyWritten(e, r, *r, func() {})
		}
	},
}

func (f *flags) appendOrOverwrite(add, overwrite *bool) {
	f.BoolVar(add, "append", false, "add the rows to those that are there")
	f.BoolVar(overwrite, "overwrite", false, "replace the object")
	f.exclude("append", "overwrite")
}

// replyWritten prints what became of a tensor, and then more.
func replyWritten(e *env, reply any, r ops.TensorWriteReply, more func()) error {
	e.notes(r.Notes)
	return e.reply(reply, func() {
		printTensor(e, r.TensorSummary)
		more()
	})
}

var tensorSetCommand = command{
	name:    "tensor set",
	args:    "FILE NAME INPUT",
	summary: "Overwrite some rows of a tensor",
	details: "INPUT has a row for each of those named, in any format that 'tensor import' reads.\n" +
		"Of a row that is named twice, the last counts.",
	example: "ladle tensor set run.ladle codes corrected.csv --rows 0,-1",
	setup: func(f *flags) runner {
		var req ops.TensorSetRequest
		rowsFile := f.rowChoice(&req.RowChoice)
		f.oneOf("rows", "ids", "rows-file")
		f.tensorReading(&req.TensorReading)
		f.write(&req.Write)
		return func(e *env, args []string) error {
			req.Name, req.Input, req.RowsFile = args[1], *e.input(args[2]), e.input(*rowsFile)
			r, err := call(e, args[0], changes, ops.TensorSet, req)
			if err != nil {
				return err
			}
			return replyWritten(e, r, *r, func() {})
		}
	},
}

var tensorMergeCommand = command{
	name:    "tensor merge",
	args:    "FILE NAME INPUT...",
	summary: "Put the keyed rows of many files into one tensor",
	details: "Each INPUT has keys and rows: columns of Parquet, CSV or JSON Lines, or two arrays of a .npz, .pt or\n" +
		"safetensors file. Rows are ordered by key, so that with keys from 0 on a row's number is its key. Text\n" +
		"keys are ordered by their bytes, and get a key index. --duplicates goes by the order of the inputs.\n" +
		"--append puts new keys after the stored rows, and with --duplicates last overwrites known ones." + severalFiles,
	example: "ladle tensor merge run.ladle items shard-0.jsonl shard-1.jsonl",
	setup: func(f *flags) runner {
		req := ops.TensorMergeRequest{Duplicates: "error"}
		f.text(&req.ID, "id", "NAME", "the column or array of keys")
		f.choice(&req.Duplicates, "duplicates", "which row a repeated key keeps", "error", "first", "last")
		f.Var(value{placeholder: "VALUE", parse: func(s string) error {
			fill, err := strconv.ParseFloat(s, 64)
			if _, notInt := strconv.ParseInt(s, 10, 64); err != nil || notInt == nil && (fill >= 1<<53 || fill <= -1<<53) {
				return errors.New("it must be a number, and an integer must be below 2^53")
			}
			req.Fill = &fill
			return nil
		}}, "fill", "give the rows of missing keys this value")
		f.BoolVar(&req.Sparse, "sparse", false, "store only the rows that there are, with a key index")
		f.exclude("fill", "sparse")
		count(f, &req.Rows, "num-rows", 1, "the number of rows there must be, so that keys missing at the end are noticed")
		f.appendOrOverwrite(&req.Append, &req.Overwrite)
		f.tensorReading(&req.TensorReading)
		f.write(&req.Write)
		return func(e *env, args []string) (err error) {
			if req.Inputs, err = e.listInputs(args[2:]); err != nil {
				return err
			}
			var erase func()
			req.Name = args[1]
			req.Progress, erase = e.progress()
			r, err := call(e, args[0], creates, ops.TensorMerge, req)
			erase()
			if err != nil {
				return err
			}
			return replyWritten(e, r, r.TensorWriteReply, func() {
				e.printf("read %s from %s; dropped %s and filled %s", counted(r.Read, "row"), counted(len(req.Inputs), "file"),
					counted(r.Duplicates, "duplicate"), counted(r.Filled, "row"))
			})
		}
	},
}
