package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/ops"
)

func stateCommands() []command {
	const spelling = "JSON is one value; text needs its quotes, as in '\"adam\"'. Bytes are {\"$bytes\": BASE64}, and\n" +
		"NaN and Infinity are taken as they are. "
	const missing, indexes = "FILE and NAME are created if they are missing.", "A negative INDEX counts from the end."
	d, l := dictKind, listKind
	return []command{
		d.getCommand(),
		d.editCommand("set", "KEY JSON", "Give a key a value", spelling+missing, "lr 0.001"),
		d.editCommand("del", "KEY...", "Delete keys", "If one is missing, none is deleted.", "lr"),
		d.historyCommand(), d.rollbackCommand(), d.createCommand(), d.importCommand(), d.exportCommand(),
		l.getCommand(),
		l.editCommand("set", "INDEX JSON", "Replace an item", spelling+indexes, "-1 7"),
		l.editCommand("insert", "INDEX JSON", "Put an item before an index", indexes+" One out of range means the nearer end.\n"+missing, "0 7"),
		l.editCommand("append", "JSON...", "Put items at the end", spelling+missing, "7 8"),
		l.editCommand("del", "INDEX", "Delete an item", indexes, "0"),
		l.editCommand("permute", "ORDER", "Put the items in another order", "Item i becomes the one that was at ORDER[i]. A long ORDER can be in a file, given as @PATH, or on\nstandard input, given as -.", "2,0,1"),
		l.historyCommand(), l.rollbackCommand(), l.createCommand(), l.importCommand(), l.exportCommand(),
	}
}

func (k stateKind) rollbackCommand() command {
	return k.editCommand("rollback", "REVISION", "Bring back a revision of a KIND", "That is one more record, so it can be undone.", "0")
}

func (k stateKind) editCommand(verb, args, summary, details, example string) command {
	return k.command(verb, args, summary, details, example, func(f *flags) runner {
		req := ops.StateEditRequest{Kind: k.Kind}
		f.write(&req.Write)
		return func(e *env, given []string) (err error) {
			req.Name = given[1]
			if req.Edits, err = e.parseEdits(verb, strings.Fields(args), given[2:]); err != nil {
				return err
			}
			mode := changes
			if strings.Contains(args, "JSON") && (k == dictKind || verb != "set") {
				mode = creates
			}
			r, err := call(e, given[0], mode, ops.StateEdit, req)
			if err != nil {
				return err
			}
			return e.replyState(r)
		}
	})
}

func (e *env) replyState(r *ops.StateReply) error {
	return e.reply(r, func() { e.printf("version %d: %s is at revision %d", r.Version, r.Name, r.Revision) })
}

// parseEdits makes an edit of each run of as many arguments as there are words.
func (e *env) parseEdits(verb string, words, args []string) (edits []ops.Edit, err error) {
	for i, arg := range args {
		if i%len(words) == 0 {
			edits = append(edits, ops.Edit{Op: verb})
		}
		edit := &edits[len(edits)-1]
		switch strings.TrimSuffix(words[i%len(words)], "...") {
		case "KEY":
			edit.Key = &arg
		case "JSON":
			edit.Value = ops.JSON(arg)
		case "INDEX":
			edit.Index = new(int)
			*edit.Index, err = parseWhole[int]("index", arg)
		case "REVISION":
			edit.Revision = new(int64)
			*edit.Revision, err = parseWhole[int64]("revision", arg)
		case "ORDER":
			edit.Order, err = e.readOrder(arg)
		}
		if err != nil {
			return nil, err
		}
	}
	return edits, nil
}

// maxOrderBytes is enough for the longest list, with an index on each line.
const maxOrderBytes = 256 << 20

func (e *env) readOrder(arg string) ([]int, error) {
	if arg != "-" && !strings.HasPrefix(arg, "@") {
		return parseOrder(arg)
	}
	r, release, err := e.openInput(strings.TrimPrefix(arg, "@"))
	if err != nil {
		return nil, err
	}
	defer release()
	text, tooLong, err := infile.ReadText(memory.Metered(r), maxOrderBytes)
	if err == nil && tooLong {
		err = fmt.Errorf("it has more than %d bytes", maxOrderBytes)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the order from %s: %w", arg, err)
	}
	return parseOrder(string(text))
}

// parseOrder takes 2,0,1 and [2, 0, 1], and indexes with white space between them. An index may be spelled 2.0 or "2".
func parseOrder(text string) (order []int, err error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	items := strings.FieldsSeq(text)
	if strings.Contains(text, ",") {
		items = strings.SplitSeq(text, ",")
	}
	for item := range items {
		item = strings.Trim(strings.TrimSpace(item), `"`)
		if whole, ok := table.ParseWhole([]byte(item)); ok {
			order = append(order, int(whole))
			continue
		}
		index, err := parseWhole[int]("index", item)
		if err != nil {
			return nil, err
		}
		order = append(order, index)
	}
	return order, nil
}

func (k stateKind) createCommand() command {
	c := k.command("create", "[JSON]", "Create a KIND, empty, from JSON or from another",
		"That is its revision 0. With --from it shares the other's content rather than copy it, and neither\nsees the other's later changes. The other may then be removed.",
		"", func(f *flags) runner {
			req := ops.StateCreateRequest{Kind: k.Kind}
			var from ops.StateRef
			f.text(&from.Name, "from", "NAME", "start from this one")
			f.text(&from.At, "at", "VERSION|TAG", "as it was at this version")
			f.revision(&from.Revision, "revision", "as it was at this revision")
			f.BoolVar(&req.Overwrite, "overwrite", false, "replace any object called NAME, from this version on")
			f.write(&req.Write)
			return func(e *env, args []string) error {
				if err := f.needs(from.Name != "", "--from", "at", "revision"); err != nil {
					return err
				}
				switch {
				case from.Name != "" && len(args) > 2:
					return usagef("JSON cannot go with --from")
				case from.Name != "":
					req.From = &from
				case len(args) > 2:
					req.Content = &ops.Input{Name: "the JSON given", Open: func() (io.Reader, func(), error) {
						return strings.NewReader(args[2]), func() {}, nil
					}}
				}
				return createState(e, args, req, "--overwrite replaces it")
			}
		})
	c.example = fmt.Sprintf("ladle %s run.ladle trial --from %s", c.name, k.sample)
	return c
}

func (k stateKind) importCommand() command {
	return k.command("import", "INPUT", "Read a KIND from a JSON file", "INPUT is UTF-8 or UTF-16; - is standard input. A large one goes through temporary files beside FILE.\nFILE is created if it is missing.",
		k.sample+".json --overwrite", func(f *flags) runner {
			req := ops.StateCreateRequest{Kind: k.Kind}
			f.BoolVar(&req.Append, "append", false, "add the content to what is there, with a record for each value")
			f.BoolVar(&req.Overwrite, "overwrite", false, "replace any object called NAME, from this version on")
			f.write(&req.Write)
			return func(e *env, args []string) error {
				req.Content = e.input(args[2])
				if req.Append && req.Overwrite {
					return usagef("--append cannot go with --overwrite")
				}
				return createState(e, args, req, "--append adds to it, and --overwrite replaces it")
			}
		})
}

func createState(e *env, args []string, req ops.StateCreateRequest, ifExists string) error {
	req.Name = args[1]
	r, err := call(e, args[0], creates, ops.StateCreate, req)
	if ops.CodeOf(err) == ops.CodeExists {
		return fmt.Errorf("%w; %s", err, ifExists)
	}
	if err != nil {
		return err
	}
	return e.replyState(r)
}
