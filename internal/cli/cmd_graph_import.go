package cli

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/format/ogb"
	"github.com/ladle/ladle/internal/ops"
)

var graphImportCommand = command{
	name:    "graph import",
	args:    "FILE NAME INPUT...",
	summary: "Build a graph from an edge list, or add to one",
	details: "INPUT is SNAP text, CSV, TSV, Matrix Market, a NumPy edge index (.npy) or a SciPy matrix\n" +
		"(.npz), compressed or not, or the folder of an OGB data set; - is standard input. FILE is created\n" +
		"if it is missing. A flag with TYPE= applies to one node type, and can be repeated.\n" +
		"\nWith --ids auto, ids are indexes in a matrix, or if all are non-negative integers and at least\n" +
		"half of 0 to the largest occur. Otherwise they are keys. 7.0 counts as 7 if every id is a whole\n" +
		"number, but a leading zero, as in 007, makes them all keys. The choice holds for later edges.\n" +
		"--ids node takes the numbers of nodes that the graph has already, even if those have keys.\n" +
		"\n--append creates a graph or an edge type that is missing. New edges need times and weights exactly\n" +
		"if the old ones have them. To reverse an existing edge type, append to it with --reverse. Between\n" +
		"two node types, --undirected means --reverse. --overwrite with --type keeps the nodes, their keys\n" +
		"and their times; to start afresh, remove the graph first.\n" +
		"\nThe temporary files take 24 bytes an edge, 40 with --undirected, and more with times and weights.\n" +
		"Past about a million keys, each use of a further key takes about twice its length there too." + severalFiles,
	example: "ladle graph import run.ladle shop orders.csv --type user:buys:item --time date --reverse",
	setup: func(f *flags) runner {
		req := ops.GraphImportRequest{Nodes: map[string]ops.NodeInput{}}
		var in ops.EdgeInput
		var timeFile, weightFile string
		f.text(&in.Type, "type", "SRC:REL:DST", "the edge type; a new one is added to the graph")
		f.BoolVar(&req.Append, "append", false, "add the edges to those that are there")
		f.BoolVar(&req.Overwrite, "overwrite", false, "replace the object, or with --type only that type's edges")
		f.exclude("append", "overwrite")
		direction := f.direction(&req.Undirected)
		f.BoolVar(&req.Reverse, "reverse", false, "keep the reverses as the edge type DST:rev_REL:SRC")
		f.text(&req.ReverseName, "reverse-name", "REL", "keep them as DST:REL:SRC instead")
		finish := f.edgeList(&in, &timeFile)
		f.timeUnit(&req.TimeUnit)
		f.text(&in.Weight, "weight", "COLUMN", "the column of weights")
		f.text(&weightFile, "weight-file", "INPUT", "a file with the weight of each edge")
		f.nodeSettings(req.Nodes)
		timeFiles := f.nodeTimes()
		var noFeatures bool
		f.noFeatures(&noFeatures)
		f.tempDir(&req.TempDir)
		f.write(&req.Write)
		return func(e *env, args []string) (err error) {
			paths := args[2:]
			if e.isOGB(paths) {
				paths = nil
			}
			if err := finish(e, paths); err != nil {
				return err
			}
			if in.WeightFile, err = e.sideInput(weightFile); err != nil {
				return err
			}
			req.Name, req.Relations = args[1], []ops.EdgeInput{in}
			if paths == nil {
				plan, err := e.planFolder(args[2], ogb.Options{
					Undirected: direction(), Reverse: req.Reverse || req.ReverseName != "", Type: in.Type,
					Time: in.Time, TimeFile: timeFile, Weight: in.Weight, WeightFile: weightFile, NodeTimes: timeFiles,
					NoFeatures: noFeatures, Append: req.Append,
				})
				if err != nil {
					return err
				}
				e.followPlan(&req, plan)
				return importGraph(e, args[0], req, plan.Notes)
			}
			// An input that is missing has an error of its own.
			_, err = e.files().Stat(args[2])
			if err := f.needs(errors.Is(err, os.ErrNotExist) && args[2] != "-", "the folder of an OGB data set", "directed"); err != nil {
				return err
			}
			for name, path := range timeFiles {
				n := req.Nodes[name]
				if n.Times, err = e.sideInput(path); err != nil {
					return err
				}
				req.Nodes[name] = n
			}
			return importGraph(e, args[0], req, nil)
		}
	},
}

// nodeSettings declares the flags for the ids and the counts of node types.
func (f *flags) nodeSettings(nodes map[string]ops.NodeInput) {
	f.byType("ids", "WORD", "what the node ids are: auto, index, key, node (default auto)", func(name, word string) error {
		n := nodes[name]
		if n.IDs = strings.ToLower(word); !slices.Contains([]string{"auto", "index", "key", "node"}, n.IDs) {
			return errors.New("it must be one of: auto, index, key, node")
		}
		nodes[name] = n
		return nil
	})
	f.byType("num-nodes", "N", "the number of nodes, which makes the ids indexes", func(name, text string) (err error) {
		n := nodes[name]
		if n.Count, err = strconv.ParseInt(text, 10, 64); err != nil || n.Count < 1 {
			return errors.New("it must be a whole number, at least 1")
		}
		nodes[name] = n
		return nil
	})
}

// nodeTimes declares --node-time. It returns where the paths will be, by node type.
func (f *flags) nodeTimes() map[string]string {
	timeFiles := map[string]string{}
	f.byType("node-time", "INPUT", "a file with the time of each node, or a table of ids and times", func(name, path string) error {
		if _, err := os.Stat(name + "=" + path); name != "" && err == nil {
			name, path = "", name+"="+path
		}
		timeFiles[name] = path
		if path == "" {
			return errors.New("it is empty")
		}
		return nil
	})
	return timeFiles
}

func importGraph(e *env, file string, req ops.GraphImportRequest, notes []string) error {
	var erase func()
	req.Progress, erase = e.progress()
	r, err := call(e, file, creates, ops.GraphImport, req)
	erase()
	if err != nil {
		return err
	}
	r.Notes = append(r.Notes, notes...)
	e.notes(r.Notes)
	return e.reply(r, func() {
		printSummary(e, r.GraphSummary)
		if req.Append && r.Added > 0 && len(req.Relations) == 1 {
			e.printf("added %s, with the ids from %d on", counted(r.Added, "edge"), r.FirstEdge)
		}
		for name, reason := range r.IDsReason.All() {
			e.printf("%s ids are %s, because %s", name, pluralIDs(r.IDs.Get(name)), reason)
		}
		printTimes(e, r.Time)
		for _, t := range r.Tensors {
			t.Version = r.Version
			printTensor(e, t)
		}
	})
}

func printSummary(e *env, s ops.GraphSummary) {
	e.printf("version %d: %s has %s and %s", s.Version, s.Name, counted(s.Nodes, "node"), counted(s.Edges, "edge"))
	if s.IDs.Flat {
		return
	}
	var rows [][]any
	for name, t := range s.NodeTypes.All() {
		rows = append(rows, []any{"  " + name, counted(t.Nodes, "node")})
	}
	for name, t := range s.EdgeTypes.All() {
		rows = append(rows, []any{"  " + name, counted(t.Edges, "edge")})
	}
	e.table(rows)
}

func pluralIDs(ids string) string {
	if ids == "key" {
		return "keys"
	}
	return "indexes"
}
