package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/store"
)

// A stateKind is what the commands of dicts and of lists differ in.
type stateKind struct {
	store.Kind
	sample string // the name in examples
	place  string // what a value is found by
}

var (
	dictKind = stateKind{"dict", "config", "KEY"}
	listKind = stateKind{"list", "tasks", "INDEX"}
)

func (k stateKind) command(verb, args, summary, details, example string, setup func(*flags) runner) command {
	name := string(k.Kind) + " " + verb
	return command{
		name: name, args: strings.TrimSpace("FILE NAME " + args), summary: strings.ReplaceAll(summary, "KIND", string(k.Kind)), details: details,
		example: strings.TrimSpace(fmt.Sprintf("ladle %s run.ladle %s %s", name, k.sample, example)), setup: setup,
	}
}

func (f *flags) revision(p **int64, name, usage string) {
	f.Var(value{placeholder: "R", parse: func(s string) error {
		revision, err := parseWhole[int64]("revision", s)
		*p = &revision
		return err
	}}, name, usage)
}

func (f *flags) stateRef(ref *ops.StateRef, k stateKind) {
	ref.Kind = k.Kind
	f.revision(&ref.Revision, "revision", "read this revision instead of the last")
	f.at(&ref.At)
}

func parseWhole[T int | int64](what, text string) (T, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return 0, usagef("the %s %.40q is not a whole number of 64 bits", what, text)
	}
	return T(n), nil
}

func (k stateKind) getCommand() command {
	return k.command("get", "["+k.place+"]", "Print one value of a KIND, or all of it", "The value is printed as JSON.", "--revision 0", func(f *flags) runner {
		var req ops.StateGetRequest
		f.stateRef(&req.StateRef, k)
		return func(e *env, args []string) error {
			req.Name = args[1]
			if len(args) > 2 && k == dictKind {
				req.Key = &args[2]
			} else if len(args) > 2 {
				index, err := parseWhole[int]("index", args[2])
				req.Index = &index
				if err != nil {
					return err
				}
			}
			r, err := call(e, args[0], reads, ops.StateGet, req)
			if err != nil {
				return err
			}
			if e.json {
				return e.printJSON(r)
			}
			return writeInert(e.stdout, ops.Indented(r.Value))
		}
	})
}

func (k stateKind) exportCommand() command {
	return k.command("export", "OUT", "Write a KIND as JSON", "- is standard output.", "out.json", func(f *flags) runner {
		var req ops.StateExportRequest
		f.stateRef(&req.StateRef, k)
		return func(e *env, args []string) error {
			var r *ops.StateReply
			err := e.outputTo(args[2], args[0], func(w io.Writer) (err error) {
				req.Name, req.Output = args[1], &inertStream{w: w}
				r, err = call(e, args[0], reads, ops.StateExport, req)
				return err
			})
			if err != nil || args[2] == "-" {
				return err
			}
			return e.reply(r, func() { e.printf("wrote revision %d of %s to %s", r.Revision, r.Name, args[2]) })
		}
	})
}

func (k stateKind) historyCommand() command {
	args := ""
	details := "Records come oldest first. A rollback is one of them, and hides none. The summary has a letter for each:\n" +
		"N for a new key, S for a set, D for a delete, I for an insert, P for a permute and R for a rollback."
	if k == dictKind {
		args = "[KEY]"
		details += "\nWith KEY, only the records that changed it are listed."
	}
	return k.command("history", args, "List the records of a KIND", details, "--limit 20", func(f *flags) runner {
		var req ops.StateHistoryRequest
		count(f, &req.Limit, "limit", 1, "list only this many of the last")
		f.stateRef(&req.StateRef, k)
		return func(e *env, args []string) error {
			req.Name = args[1]
			if len(args) > 2 {
				req.Key = &args[2]
			}
			r, err := call(e, args[0], reads, ops.StateHistory, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() { printRecords(e, r) })
		}
	})
}

func printRecords(e *env, r *ops.StateHistoryReply) {
	summary := r.Summary
	if len(summary) > 60 {
		summary = "..." + summary[len(summary)-57:]
	}
	e.printf("%s at version %d is at revision %d%s", r.Name, r.Version, r.Revision, when(summary != "", ": "+summary))
	if b := r.Base; b != nil {
		e.printf("revision 0 is %s at version %d, revision %d", b.Name, b.Version, b.Revision)
	}
	if r.Discarded > 0 {
		e.printf("gc has discarded %s", counted(r.Discarded, "record"))
	}
	if len(r.Records) == 0 {
		return
	}
	rows := [][]any{{"REVISION", "VERSION", "RECORD", "WHERE", "VALUE"}}
	for _, record := range r.Records {
		where, value := "", record.Value
		switch {
		case record.Target != nil:
			where = fmt.Sprint("to ", *record.Target)
		case record.Key != nil:
			where = strconv.Quote(*record.Key)
		case record.Index != nil:
			where = fmt.Sprint(*record.Index)
		default:
			value = fmt.Append(nil, record.Order)
		}
		rows = append(rows, []any{record.Revision, record.Version, record.Op, where, ops.Abridged(value)})
	}
	e.table(rows)
}
