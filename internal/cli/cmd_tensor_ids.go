package cli

import (
	"fmt"
	"strings"

	"github.com/ladle/ladle/internal/ops"
)

var tensorLookupIDsCommand = command{
	name:    "tensor lookup-ids",
	args:    "FILE NAME [ID...]",
	summary: "Find the row of each semantic ID in a batch",
	details: "NAME is a tensor that 'tensor dedup' made. Each ID is whole, and one that no row has gives -1.",
	example: "ladle tensor lookup-ids run.ladle ids 7,1,3,2 7,1,9,0",
	setup: func(f *flags) runner {
		var req ops.TensorLookupIDsRequest
		var file string
		f.text(&file, "ids-file", "INPUT", "a file with the IDs, as integers of shape [..., L]")
		f.at(&req.At)
		return func(e *env, args []string) error {
			req.Name = args[1]
			ids, err := idsInput(e, file, args[2:])
			if err != nil {
				return err
			}
			req.IDs = *ids
			r, err := call(e, args[0], reads, ops.TensorLookupIDs, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() { printFoundRows(e, r) })
		}
	},
}

func idsInput(e *env, file string, args []string) (*ops.Input, error) {
	if (file == "") == (len(args) == 0) {
		return nil, usagef("give either some IDs or --ids-file")
	}
	if file != "" {
		return e.input(file), nil
	}
	values, offsets, err := parseCodeLists("ID", args)
	if err != nil {
		return nil, err
	}
	for i, arg := range args {
		if offsets[i+1]-offsets[i] != offsets[1] {
			return nil, usagef("the IDs %.40q and %.40q differ in length", args[0], arg)
		}
	}
	return ops.IntegerInput("the IDs", values, int64(len(args)), offsets[1]), nil
}

func parseCodeLists(what string, args []string) (values, offsets []int64, err error) {
	offsets = []int64{0}
	for _, arg := range args {
		codes, err := parseInts(arg)
		if err != nil {
			return nil, nil, usagef("%s must be codes such as 7,1,4: %v", what, err)
		}
		values = append(values, codes...)
		offsets = append(offsets, int64(len(values)))
	}
	return values, offsets, nil
}

func printFoundRows(e *env, r *ops.TensorLookupIDsReply) {
	count := len(r.Rows.Data) / r.Rows.DType.Size()
	e.printf("version %d: %s", r.Version, counted(count, "ID"))
	for i := range count {
		if row := r.Rows.FormatElement(i); r.Keys != nil && row != "-1" {
			e.printf("%s %q", row, r.Keys[i])
		} else {
			e.printf("%s", row)
		}
	}
}

var tensorNextCodesCommand = command{
	name:    "tensor next-codes",
	args:    "FILE NAME [PREFIX...]",
	summary: "List the codes that can follow some prefixes of semantic IDs",
	details: "NAME is a tensor that 'tensor dedup' made. Each prefix gets a line. Without any, it lists the first codes.\n" +
		"The column that 'tensor dedup' added counts as a code. A whole ID, or a prefix of none, has no next codes.\n" +
		"With --codebook-size N, a next code outside 0 to N-1 is an error.",
	example: "ladle tensor next-codes run.ladle ids 7 7,1",
	setup: func(f *flags) runner {
		var req ops.TensorNextCodesRequest
		var file string
		f.text(&file, "prefixes", "INPUT", "a file with the prefixes, as integers of shape [..., D]")
		count(f, &req.CodebookSize, "codebook-size", 1, "give a mask over this many codes instead")
		f.at(&req.At)
		return func(e *env, args []string) (err error) {
			req.Name = args[1]
			switch given := args[2:]; {
			case file != "" && len(given) > 0:
				err = usagef("give either some prefixes or --prefixes")
			case file != "":
				req.Prefixes = e.input(file)
			case len(given) == 0:
				req.Offsets = []int64{0, 0}
			default:
				req.Values, req.Offsets, err = parseCodeLists("PREFIX", given)
			}
			if err != nil {
				return err
			}
			r, err := call(e, args[0], reads, ops.TensorNextCodes, req)
			if err == nil {
				err = r.Mask.CheckPrintable()
			}
			if err != nil {
				return err
			}
			return e.reply(r, func() { printNextCodes(e, r) })
		}
	},
}

func printNextCodes(e *env, r *ops.TensorNextCodesReply) {
	if !r.Mask.IsZero() {
		e.printf("version %d: %v %v", r.Version, r.Mask.DType, r.Mask.Shape)
		printArray(e, r.Mask, nil)
		return
	}
	e.printf("version %d: %s", r.Version, counted(len(r.Values), "next code"))
	for i := range len(r.Offsets) - 1 {
		codes := r.Values[r.Offsets[i]:r.Offsets[i+1]]
		e.printf("%d: %s%s", i, strings.Trim(fmt.Sprint(codes), "[]"), when(len(codes) == 0, "none"))
	}
}
