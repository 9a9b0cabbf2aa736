package ogb

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/remote"
)

// ErrOptions is the class of errors for options that do not apply to the data set.
var ErrOptions = errors.New("the options do not apply")

// Options are the user's choices that change a plan.
type Options struct {
	// Undirected, unless nil, overrides what OGB's loader does with the set.
	Undirected *bool
	// Reverse says that the reverses will be a relation of their own, which settles the direction too.
	Reverse bool
	Type    string // for the edges of a data set without types
	// Time and Weight name side files, such as "edge_year", or else columns of TimeFile and WeightFile.
	Time, Weight         string
	TimeFile, WeightFile string
	// NodeTimes has the name of a side file or a path, by node type. The type "" stands for any.
	NodeTimes map[string]string
	// Either of these leaves out the tensors.
	NoFeatures, Append bool
}

// A Plan is the request that imports a folder. Its JSON has the names of the route graph/import, with a File in
// place of each input.
type Plan struct {
	Relations  []Relation       `json:"relations"`
	Nodes      map[string]Nodes `json:"nodes"`
	Tensors    []Tensor         `json:"tensors"`
	Superseded []string         `json:"superseded"`
	Interleave bool             `json:"interleave"`
	Notes      []string         `json:"notes"` // for the user to hear; no part of the request
}

// A File is a whole file, or one member of a zip file.
type File struct {
	Path string `json:"path"`
	// PathBytes repeats a path that is not UTF-8, which a string of JSON cannot hold.
	PathBytes []byte `json:"path_bytes,omitempty"`
	Member    string `json:"member,omitempty"`
}

// Name is what messages call the file.
func (f File) Name() string { return remote.Join(remote.Redact(f.Path), f.Member) }

func newFile(path, member string) *File {
	file := &File{Path: path, Member: member}
	if !utf8.ValidString(path) {
		file.PathBytes = []byte(path)
	}
	return file
}

// A Relation is the edges of one type.
type Relation struct {
	Type       string `json:"type"`
	Edges      File   `json:"edges"`
	Header     *bool  `json:"header,omitempty"`
	Declared   *int64 `json:"declared,omitempty"`
	Time       string `json:"time,omitempty"`
	TimeFile   *File  `json:"time_file,omitempty"`
	Weight     string `json:"weight,omitempty"`
	WeightFile *File  `json:"weight_file,omitempty"`
}

// Nodes is the nodes of one type.
type Nodes struct {
	Count    int64 `json:"count,omitempty"`
	Times    *File `json:"times,omitempty"`
	Isolated bool  `json:"isolated,omitempty"` // no relation has the type
}

// A Tensor is features, labels, another side file or a split.
type Tensor struct {
	Attribute string `json:"attribute"` // such as "x", "paper/y" or "split/time/train"
	Input     File   `json:"input"`
	Rows      int64  `json:"rows"`   // how many there must be, or -1
	Matrix    bool   `json:"matrix"` // one column gets two dimensions
	By        string `json:"by"`
	Role      string `json:"role,omitempty"` // "labels" or "split"
}

// NewPlan plans the import of dir, which is the folder of a data set or the raw folder inside that.
func NewPlan(files *remote.Files, dir string, opts Options) (*Plan, error) {
	dir, _, err := remote.LocalPath(dir)
	if err != nil {
		return nil, err
	}
	if _, err := files.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, errs.New(errs.ErrNotFound, "%s does not exist", dir)
	}
	if remote.IsWeb(dir) {
		return nil, errs.New(errs.ErrInvalid, "%s is a web address, which cannot be listed as a folder", remote.Redact(dir))
	}
	root := rootOf(dir)
	f, err := find(files.DirFS(root), root)
	if err = cmp.Or(files.Err(), err); err != nil {
		return nil, err
	}
	// The folder has the name of the set if either a link to it or its target does.
	absolute, _ := filepath.Abs(root)
	plan, err := f.plan([]string{filepath.Base(absolute), filepath.Base(physical(root))}, opts)
	return plan, cmp.Or(files.Err(), err)
}

// rootOf goes up from a raw folder, since the splits and the release note lie beside it.
func rootOf(dir string) string {
	for _, parent := range []string{remote.Join(dir, ".."), filepath.Dir(physical(dir))} {
		if sameFile(dir, remote.Join(parent, "raw")) {
			return parent
		}
	}
	if !sameFile(dir, remote.Join(dir)) { // it has ".." after a link, which joining paths would misread
		return physical(dir)
	}
	return dir
}

// physical returns the absolute path of dir without links, or dir if there is none.
func physical(dir string) string {
	full := dir
	if cwd, err := os.Getwd(); err == nil && !filepath.IsAbs(dir) {
		full = cwd + string(filepath.Separator) + dir
	}
	if resolved, err := filepath.EvalSymlinks(full); err == nil {
		return resolved
	}
	return dir
}

func sameFile(a, b string) bool {
	if remote.IsURL(a) || remote.IsURL(b) {
		return remote.Join(a) == remote.Join(b)
	}
	a, _, _ = remote.LocalPath(a) // a faulty URL is the same as nothing
	b, _, _ = remote.LocalPath(b)
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

// A planner makes one plan.
type planner struct {
	*folder
	Plan
	opts    Options
	inGraph map[source]bool // the sides that become the graph's times or weights
}

// plan takes the names that the folder goes by.
func (f *folder) plan(names []string, opts Options) (*Plan, error) {
	if f.typed && (opts.Type != "" || opts.TimeFile != "" || opts.WeightFile != "") {
		return nil, errs.New(ErrOptions, "%s has edge types of its own, so ‹type›, ‹time_file› and ‹weight_file› do not apply", f.name)
	}
	p := &planner{folder: f, opts: opts, inGraph: map[source]bool{}}
	p.Plan = Plan{Nodes: map[string]Nodes{}, Tensors: []Tensor{}, Superseded: []string{}, Notes: []string{}}
	if err := p.planDirection(names); err != nil {
		return nil, err
	}
	if err := p.planRelations(); err != nil {
		return nil, err
	}
	p.planNodes()
	switch {
	case opts.NoFeatures:
	case !opts.Append:
		p.planTensors()
	case len(f.sides) > len(p.inGraph) || len(f.splits) > 0:
		p.Notes = append(p.Notes, "‹append› leaves out the data set's features, labels and splits")
	}
	if f.err != nil {
		return nil, f.err
	}
	return &p.Plan, nil
}

// planDirection decides whether each edge gets its reverse, which then follows it as in OGB's loader, so that a
// self-loop is listed twice. The user's choice comes first. Otherwise only a set of tables without types can be
// undirected, and knownSets says whether it is.
func (p *planner) planDirection(names []string) error {
	if p.opts.Undirected != nil || p.opts.Reverse || p.typed || p.binary {
		p.Interleave = p.opts.Undirected != nil && *p.opts.Undirected
		return nil
	}
	c, certain, err := p.recognise(names)
	if err != nil {
		return err
	}
	p.Interleave = c.set.undirected
	switch {
	case certain:
	case p.Interleave:
		p.notef("took it for %s by %s, and so added the reverse of each edge as OGB does; ‹undirected=false› does not", c.set.name, c.reason)
	default:
		p.notef("took it for a directed set such as %s by %s; ‹undirected=true› adds the reverse of each edge", c.set.name, c.reason)
	}
	return nil
}

func (p *planner) notef(format string, args ...any) {
	p.Notes = append(p.Notes, p.name+": "+fmt.Sprintf(format, args...))
}

func (p *planner) file(s source) *File {
	if s.array == "" {
		return newFile(p.show(s.path), "")
	}
	return newFile(p.show(s.path), s.array+".npy")
}

func (p *planner) planRelations() error {
	o := p.opts
	for _, r := range p.relations {
		planned := Relation{Type: r.edgeType() + o.Type, Edges: *p.file(r.edges)}
		if !p.binary {
			planned.Header = new(false)
		}
		if r.count >= 0 {
			planned.Declared = &r.count
		}
		planned.Time, planned.TimeFile = p.edgeValues(r, o.Time, o.TimeFile)
		planned.Weight, planned.WeightFile = p.edgeValues(r, o.Weight, o.WeightFile)
		p.Relations = append(p.Relations, planned)
	}
	switch {
	case o.Time != "" && !slices.ContainsFunc(p.Relations, func(r Relation) bool { return r.TimeFile != nil }):
		return p.noSuchSide(o.Time)
	case o.Weight != "" && !slices.ContainsFunc(p.Relations, func(r Relation) bool { return r.WeightFile != nil }):
		return p.noSuchSide(o.Weight)
	}
	return nil
}

func (p *planner) noSuchSide(name string) error {
	return errs.New(errs.ErrNotFound, "%s has no file of edge values called %q", p.name, name)
}

// edgeValues returns the column and the file of a relation's times or weights. A relation that lacks the side file
// of that name has none.
func (p *planner) edgeValues(r relation, name, path string) (column string, file *File) {
	if path != "" {
		p.take(byEdge, r.edgeType(), func(s side) bool { return s.array == "" && sameFile(p.show(s.path), path) })
		return name, newFile(path, "")
	}
	return "", p.take(byEdge, r.edgeType(), called(name))
}

// called matches the side of that name, with or without the extension of a table.
func called(name string) func(side) bool {
	key := strings.TrimSuffix(strings.TrimSuffix(name, ".gz"), ".csv")
	return func(s side) bool { return s.key == key }
}

// take finds a side of a type, and records that it goes into the graph. It returns nil if none matches.
func (p *planner) take(by, owner string, matches func(side) bool) *File {
	for _, s := range p.sides {
		if s.owner == owner && s.by() == by && matches(s) {
			p.inGraph[s.source] = true
			return p.file(s.source)
		}
	}
	return nil
}

func (p *planner) planNodes() {
	linked := map[string]bool{}
	for _, r := range p.relations {
		if p.typed {
			linked[r.triplet[0]], linked[r.triplet[2]] = true, true
		}
	}
	for name, count := range p.nodes {
		p.Nodes[name] = Nodes{Count: count, Isolated: p.typed && !linked[name]}
	}
	setTimes := func(nodeType string, times *File) {
		n := p.Nodes[nodeType]
		n.Times = times
		p.Nodes[nodeType] = n
	}
	// The type "" sorts first, so a choice for one type overrides it.
	for _, nodeType := range slices.Sorted(maps.Keys(p.opts.NodeTimes)) {
		given, found := p.opts.NodeTimes[nodeType], false
		for _, owner := range p.nodeTypes() {
			if p.typed && nodeType != "" && nodeType != owner {
				continue
			}
			if times := p.nodeTimes(owner, given); times != nil {
				found = true
				if p.typed {
					setTimes(owner, times)
				} else {
					setTimes(nodeType, times)
				}
			}
		}
		if !found {
			setTimes(nodeType, newFile(given, ""))
		}
	}
}

// nodeTimes returns the side of a node type that the user has given by its name or its path, or nil.
func (p *planner) nodeTimes(owner, given string) *File {
	if times := p.take(byNode, owner, called(given)); times != nil {
		return times
	}
	return p.take(byNode, owner, func(s side) bool {
		// Of the many arrays in data.npz, only the years can be meant.
		return (s.array == "" || p.typed || s.key == "node_year") && sameFile(p.show(s.path), given)
	})
}

// planTensors lists the features, labels, other side files and splits, apart from the files that became the graph's own
// times or weights. A table of integers becomes int64, and any other float32 with NaN for an empty field. It has two
// dimensions even if it has one column. An array of a .npz keeps its dtype and shape. A split of nodes is a vector of
// int64, and a split in a .pt file becomes a group of its arrays.
func (p *planner) planTensors() {
	for _, s := range p.sides {
		if p.inGraph[s.source] {
			p.Superseded = append(p.Superseded, s.attribute())
			continue
		}
		t := Tensor{Attribute: s.attribute(), Input: *p.file(s.source), Matrix: !p.binary, By: s.by()}
		t.Rows, _ = p.rows(s)
		if s.key == labelKey {
			t.Role = "labels"
		}
		p.Tensors = append(p.Tensors, t)
	}
	for _, s := range p.splits {
		p.Tensors = append(p.Tensors, Tensor{Attribute: s.key, Input: *p.file(s.source), Rows: -1, By: byGraph, Role: "split"})
	}
	if names := p.leftOut(); len(names) > 0 {
		const shown = 20
		if len(names) > shown {
			names = append(names[:shown], fmt.Sprintf("and %d more", len(names)-shown))
		}
		p.notef("left out what is no part of an OGB graph: %s", strings.Join(names, ", "))
	}
}
