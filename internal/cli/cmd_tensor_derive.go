package cli

import (
	"errors"

	"github.com/ladle/ladle/internal/ops"
)

func (f *flags) derivation(d *ops.Derivation) {
	f.BoolVar(&d.Overwrite, "overwrite", false, "replace NEW")
	f.tensorRef(&d.From)
	f.tempDir(&d.TempDir)
	f.write(&d.Write)
}

var tensorDedupCommand = command{
	name:    "tensor dedup",
	args:    "FILE NAME NEW",
	summary: "Make rows of integer codes unique, by adding a column",
	details: "The collision numbering gives 0 to a unique row, and 1 to N to N equal rows. The arrival numbering\n" +
		"gives them 0 to N-1, so that appending codes to NEW changes no ID. NEW gets an index for 'tensor lookup'.\n" +
		"Rows keep their order and their keys. If the new column does not fit the dtype, NEW gets a wider one.",
	example: "ladle tensor dedup run.ladle codes item-ids --codebook-size 256",
	setup: func(f *flags) runner {
		req := ops.TensorDedupRequest{Numbering: "collision"}
		f.choice(&req.Numbering, "numbering", "how equal rows are told apart", "collision", "arrival")
		count(f, &req.CodebookSize, "codebook-size", 1, "warn if the new column reaches this")
		f.derivation(&req.Derivation)
		return func(e *env, args []string) error {
			req.From.Name, req.Name = args[1], args[2]
			r, err := call(e, args[0], changes, ops.TensorDedup, req)
			if err != nil {
				return err
			}
			return replyWritten(e, r, r.TensorWriteReply, func() {
				e.printf("%s of %s are distinct; %s (%.2f%%) collide, in %s, of which the largest has %s",
					grouped(r.Distinct), counted(r.Rows, "row"), grouped(r.CollidingRows), 100*r.CollisionRate,
					counted(r.CollisionGroups, "group"), grouped(r.LargestGroup*min(r.CollisionGroups, 1)))
			})
		}
	},
}

var tensorTransposeCommand = command{
	name:    "tensor transpose",
	args:    "FILE NAME NEW",
	summary: "Swap two dimensions of a tensor",
	details: "A tensor that is larger than memory passes through a temporary file of its own size.\n" +
		"The rows keep their keys unless the first dimension moves.",
	example: "ladle tensor transpose run.ladle ids by-level --dims 0,1",
	setup: func(f *flags) runner {
		var req ops.TensorTransposeRequest
		req.SetDefaults()
		f.Var(value{placeholder: "A,B", initial: "-2,-1", parse: func(s string) error {
			dims, err := parseInts(s)
			if err != nil || len(dims) != 2 {
				return errors.New("it must be two whole numbers")
			}
			req.Dims = [2]int{int(dims[0]), int(dims[1])}
			return nil
		}}, "dims", "the dimensions; a negative one counts from the end")
		f.derivation(&req.Derivation)
		return func(e *env, args []string) error {
			req.From.Name, req.Name = args[1], args[2]
			r, err := call(e, args[0], changes, ops.TensorTranspose, req)
			if err != nil {
				return err
			}
			return replyWritten(e, r, *r, func() {})
		}
	},
}
