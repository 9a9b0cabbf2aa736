package cli

import (
	"cmp"
	"fmt"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/ogb"
	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/remote"
)

// severalFiles ends the help of each command that takes them.
const severalFiles = "\n\nAn INPUT may be a URL, a glob or a folder of parts; 'ladle files' shows what it stands for."

var filesCommand = command{
	name:    "files",
	args:    "INPUT...",
	summary: "List the files that an import would read, in order",
	details: "Each INPUT is a file, a glob or a folder of parts. Hidden files are left out, and key=value folders\n" +
		"are shown as the columns that they become.",
	example: "ladle files shard-*.jsonl",
	setup: func(f *flags) runner {
		var tables bool
		f.BoolVar(&tables, "tables", false, "list the tables of one folder, and its schema")
		return func(e *env, args []string) error {
			if tables {
				return e.printTablesOf(args)
			}
			if e.isOGB(args) {
				return e.reply(filesReply{Files: []listedFile{}, OGB: true}, func() {
					e.printf("%s is an OGB data set; 'ladle graph layout' lists its files", args[0])
				})
			}
			parts, err := infile.List(e.files(), args)
			if err != nil {
				return err
			}
			var reply filesReply
			var rows [][]any
			for _, part := range parts {
				part.Path = e.listed(part.Path)
				file := listedFile{Path: part.Path, Partitions: []listedPartition{}}
				row := []any{part.Path}
				if !utf8.ValidString(part.Path) {
					file.PathBytes = []byte(part.Path)
				}
				for _, p := range part.Partitions {
					file.Partitions = append(file.Partitions, listedPartition(p))
					row = append(row, p.Name+"="+when(p.Null, "null")+when(!p.Null, fmt.Sprintf("%q", p.Value)))
				}
				reply.Files = append(reply.Files, file)
				rows = append(rows, row)
			}
			return e.reply(reply, func() { e.table(rows) })
		}
	},
}

// printTablesOf lists a folder as an import of tables would. Any further arguments are files to leave out.
func (e *env) printTablesOf(args []string) (err error) {
	var reply struct {
		Tables []infile.Table `json:"tables"`
		Schema string         `json:"schema"`
	}
	if reply.Tables, reply.Schema, err = infile.ListTables(e.files(), args[0], args[1:]...); err != nil {
		return err
	}
	return e.reply(reply, func() {
		var rows [][]any
		for _, t := range reply.Tables {
			rows = append(rows, []any{t.Name, t.Path})
		}
		e.table(rows)
		if reply.Schema != "" {
			e.printf("the schema is %s", reply.Schema)
		}
	})
}

type filesReply struct {
	Files []listedFile `json:"files"`
	OGB   bool         `json:"ogb"`
}

type listedFile struct {
	Path string `json:"path"`
	// PathBytes repeats a path that is not UTF-8, which a string of JSON cannot hold.
	PathBytes  []byte            `json:"path_bytes,omitempty"`
	Partitions []listedPartition `json:"partitions"`
}

type listedPartition struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Null  bool   `json:"null"`
}

func (e *env) isOGB(paths []string) bool {
	return len(paths) == 1 && ogb.IsDataSet(e.files(), paths[0])
}

// listed returns a path as a listing shows it. Only the Python package, which goes on to read it, is given its secrets.
func (e *env) listed(path string) string {
	if e.keepMarks {
		return path
	}
	return remote.Redact(path)
}

// listInputs replaces each glob and each folder with its files.
func (e *env) listInputs(paths []string) (inputs []ops.Input, err error) {
	parts, err := infile.List(e.files(), paths)
	for _, part := range parts {
		in := e.input(part.Path)
		in.Partitions = part.Partitions
		inputs = append(inputs, *in)
	}
	return inputs, err
}

// joinedInput makes one input of all the files that some paths stand for.
func (e *env) joinedInput(paths []string) (ops.Input, error) {
	files, err := e.listInputs(paths)
	first, _, _ := remote.LocalPath(paths[0]) // the listing reports a faulty URL
	name := e.input(cmp.Or(first, paths[0])).Name
	switch {
	case err != nil:
		return ops.Input{}, err
	case len(paths) > 1:
		name += " with " + plural.Count(len(paths)-1, "other input")
	case len(files) == 1 && files[0].Name == name:
		return files[0], nil
	}
	return ops.Joined(name, files), nil
}

// sideInput is joinedInput for the value of a flag. It returns nil for an empty path.
func (e *env) sideInput(path string) (*ops.Input, error) {
	if path == "" {
		return nil, nil
	}
	in, err := e.joinedInput([]string{path})
	return &in, err
}
