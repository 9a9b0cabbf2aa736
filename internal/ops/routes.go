package ops

import (
	"context"
	"io"
	"reflect"
	"slices"
	"sync"

	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/store"
)

// A Route is one operation as the service offers it.
type Route struct {
	Name, Summary string
	Traits
	Request, Reply reflect.Type
	// New returns a pointer to a request, for Run.
	New func() any
	Run func(ctx context.Context, call *Call, request any) (reply any, err error)

	kind      store.Kind // the kind that New sets in the request
	connected [3][]int   // where the request has the fields that Connect sets
}

// Traits say how a route may be used.
type Traits uint8

// The traits.
const (
	Writes  Traits = 1 << iota
	Joins          // it may be part of a transaction
	Heavy          // it takes much memory besides its reply
	Streams        // it writes a file
	Opens          // its reply names something of this connection, so a retry cannot get the same
	Surveys        // it looks at which versions are in use
)

// Has reports a trait.
func (t Traits) Has(trait Traits) bool { return t&trait != 0 }

func route[Request, Reply any](name string, traits Traits, op Operation[Request, Reply], summary string) Route {
	var connected [3][]int
	for i, name := range [...]string{"Output", "Progress", "TempDir"} {
		f, _ := reflect.TypeFor[Request]().FieldByName(name)
		connected[i] = f.Index
	}
	return Route{
		connected: connected,
		Name:      name, Summary: summary, Traits: traits, Request: reflect.TypeFor[Request](), Reply: reflect.TypeFor[Reply](),
		New: func() any { return new(Request) },
		Run: func(ctx context.Context, call *Call, request any) (any, error) {
			return Run(ctx, call, op, *request.(*Request))
		},
	}
}

// stateRoutes are those of dicts or of lists.
func stateRoutes(kind store.Kind) []Route {
	name := string(kind)
	routes := []Route{
		route(name+"/create", Writes|Joins, StateCreate, "Store a "+name+", empty or with content, or derive it from another."),
		route(name+"/edit", Writes|Joins, StateEdit, "Make some edits, all or none."),
		route(name+"/get", Joins, StateGet, "Read one value, or all."),
		route(name+"/export", Joins|Streams, StateExport, "Write all of it as JSON."),
		route(name+"/history", Joins, StateHistory, "List the records."),
		route(name+"/items", 0, StateItems, "Read a page of values as text, each with the record that wrote it."),
		route(name+"/curves", 0, StateCurves, "Read its numbers as thinned curves."),
	}
	for i, r := range routes {
		routes[i].kind, routes[i].New = kind, func() any {
			request := r.New()
			reflect.ValueOf(request).Elem().FieldByName("Kind").SetString(name)
			return request
		}
	}
	return routes
}

// Routes lists every operation.
var Routes = sync.OnceValue(func() []Route {
	const imports = Writes | Joins | Heavy
	return slices.Concat([]Route{
		route("graph/import", imports, GraphImport, "Build a graph from edge lists, or add to it."),
		route("graph/delete-edges", imports, GraphDelete, "Delete edges by their ids or their ends."),
		route("graph/add-nodes", imports, GraphAddNodes, "Add nodes that have no edges yet."),
		route("graph/nodes", Joins, GraphNodes, "Give the numbers, keys and times of some nodes."),
		route("graph/times", Joins, GraphTimes, "Read seed times as a sample would, and give them as they are stored."),
		route("graph/describe", Joins, GraphDescribe, "Give a graph's types and sizes."),
		route("graph/stats", Joins, GraphStats, "Also give its degrees."),
		route("graph/profile", Joins, GraphProfile, "Give the degrees and times of one type, from parts of it if it is large."),
		route("graph/sample", Joins, GraphSample, "Sample around nodes or links."),
		route("graph/bench", Heavy, GraphBench, "Time a loader within the service."),
		route("graph/export", Joins|Heavy|Streams, GraphExport, "Write the edges of one type."),
		route("graph/export-nodes", Joins|Heavy|Streams, GraphExportNodes, "Write a table of nodes' keys, with arrays and tensors as its columns."),
		route("graph/import-tables", imports, GraphImportTables, "Build a temporal graph from tables with keys, or append to one."),
		route("graph/propose-schema", Joins|Heavy, GraphProposeSchema, "Suggest the keys, times and references of some tables."),
		route("graph/tables", Joins, GraphTables, "Describe the tables that a graph was imported from."),
		route("graph/column-stats", Joins|Heavy, GraphColumnStats, "Describe the values in each of their columns."),
		route("graph/rows", Joins, GraphRows, "Give the table rows behind a sample, and the commit that added each."),

		route("tensor/import", imports, TensorImport, "Store a tensor or a group, or append rows."),
		route("tensor/publish", Writes|Heavy, TensorPublish, "Replace a group, number it, and free its earlier states."),
		route("tensor/set", Writes|Joins, TensorSet, "Overwrite rows."),
		route("tensor/merge", imports, TensorMerge, "Put keyed rows into one tensor."),
		route("tensor/dedup", imports, TensorDedup, "Make rows of codes unique."),
		route("tensor/transpose", imports, TensorTranspose, "Swap two dimensions."),
		route("tensor/show", Joins, TensorShow, "Describe a tensor or a group, and read a slice."),
		route("tensor/profile", Joins, TensorProfile, "Give statistics of the values, or the collisions of IDs, from parts of a large tensor."),
		route("tensor/gather", Joins, TensorGather, "Read rows, or what lies at locations."),
		route("tensor/lookup", Joins, TensorLookup, "Find rows by a semantic ID or a prefix."),
		route("tensor/lookup-ids", Joins, TensorLookupIDs, "Find the row of each semantic ID in a batch."),
		route("tensor/next-codes", Joins, TensorNextCodes, "Give the codes that can follow each prefix in a batch, as lists or as a mask."),
		route("tensor/export", Joins|Streams, TensorExport, "Write a tensor or a group."),

		route("replay/create", Writes|Joins, ReplayCreate, "Store an empty buffer."),
		route("replay/copy", imports, ReplayCopy, "Store a buffer as another is, or was."),
		route("replay/add", Writes|Joins, ReplayAdd, "Add rows, from arrays or a file."),
		route("replay/update", Writes|Joins, ReplayUpdate, "Set priorities."),
		route("replay/set", Writes|Joins, ReplaySet, "Fill in or replace fields of rollouts."),
		route("replay/delete", Writes|Joins, ReplayDelete, "Delete rows."),
		route("replay/take", Writes, ReplayTake, "Draw a batch, and count the draw towards max_draws."),
		route("replay/count", Writes|Joins, ReplayCount, "Count draws that were made with peek."),
		route("replay/flush", Writes, ReplayFlush, "Make buffered writes durable."),
		route("replay/describe", Joins, ReplayDescribe, "Give a buffer's settings and size."),
		route("replay/sample", Joins, ReplaySample, "Draw a batch."),
		route("replay/get", Joins, ReplayGet, "Read rows by id or by index."),
		route("replay/stats", Joins, ReplayStats, "Describe a buffer and its priorities."),
		route("replay/episodes", Joins, ReplayListEpisodes, "List episodes, the newest first."),
		route("replay/steps", Joins, ReplaySteps, "Give the ids of the steps around a row."),
		route("replay/export", Joins|Streams, ReplayExport, "Write every row and priority."),

		route("text/import", imports, TextImport, "Store annotated text as windows."),
		route("text/import-splits", imports, TextImportSplits, "Store several splits with one label map."),
		route("text/update", imports, TextUpdate, "Replace documents by id."),
		route("text/delete", imports, TextDelete, "Delete documents by id."),
		route("text/rewindow", imports, TextRewindow, "Cut stored documents again, with another tokenizer or other settings."),
		route("text/describe", Joins, TextDescribe, "Give a dataset's size and settings."),
		route("text/tokenizer", Joins|Streams, TextTokenizer, "Write its tokenizer.json."),
		route("text/stats", Joins, TextStats, "Describe a dataset."),
		route("text/show", Joins, TextShow, "Read documents."),
		route("text/search", Joins, TextSearch, "Find documents by their text, their classes or their predictions."),
		route("text/sample", Joins, TextSample, "Read a padded batch."),
		route("text/spans", Joins, TextSpans, "Turn predicted labels back into spans."),
		route("text/export", Joins|Streams, TextExport, "Write every window, or every document."),
		route("text/documents", Joins|Streams, TextDocuments, "Write a page of documents as JSON Lines."),
		route("text/store-predictions", imports, TextStorePredictions, "Store a model's spans beside the documents' own."),
		route("text/predictions", Joins, TextPredictions, "Read stored predictions, or turn a model's output into spans."),
		route("text/score", Joins, TextEvaluate, "Score predictions, and list the documents where they disagree."),
	}, stateRoutes(mutlog.DictKind), stateRoutes(mutlog.ListKind), []Route{
		route("ls", 0, List, "List the objects."),
		route("stat", Joins, Stat, "Give the kind of one."),
		route("watch", 0, Watch, "Wait until one is created or changed."),
		route("rm", Writes|Joins, Remove, "Remove objects."),
		route("log", 0, Log, "List the commits."),
		route("diff", Heavy, Diff, "Compare two versions."),
		route("tag/set", Writes, SetTag, "Name a version."),
		route("tag/delete", Writes, DeleteTag, "Delete a tag."),
		route("tag/list", 0, Tags, "List the tags."),
		route("rollback", Writes, Rollback, "Restore an older version as a new one."),
		route("inspect", Surveys, Inspect, "Say how objects are stored."),
		route("check", Heavy, Check, "Look for damage."),
		route("gc", Surveys|Heavy, GC, "Discard old versions. Unless it is a dry run, it writes."),
		route("expire", Writes|Surveys, Expire, "Discard the old states of some objects, and no version."),
		route("compact", Writes|Surveys|Heavy, Compact, "Shrink the file."),
		route("backup", Heavy|Streams, Backup, "Write a copy of the file, or of one version."),
		route("version", 0, func(context.Context, *Call, struct{}) (*VersionReply, error) { return Version(), nil }, "Describe the build."),

		route("loader/plan", 0, LoaderPlan, "Say which items some batches of a loader have, and their seeds."),
		route("transaction/begin", Writes|Opens, Begin, "Start a transaction on this connection."),
		route("transaction/commit", Writes, CommitTransaction, "Commit it."),
		route("transaction/abort", 0, Abort, "Discard it."),
		route("snapshot/open", 0, Pin, "Keep a version while this connection lasts."),
		route("snapshot/close", 0, Unpin, "Let it go."),
		route("transfer/point", 0, TransferPoint, "Say where the history stands, for a push or a pull."),
		route("transfer/bookmark", Writes, TransferBookmark, "Store what those remember of a remote."),
		route("transfer/export", Heavy|Streams, TransferExport, "Write the rows, and the chunks that a remote lacks."),
		route("transfer/receive", Writes|Surveys|Heavy, TransferReceive, "Make the file equal to what a pull has fetched."),
	})
})

// RouteOf finds the route that takes a request and gives a type of reply, or nil.
func RouteOf(request any, reply reflect.Type) *Route {
	v, routes := reflect.ValueOf(request), Routes()
	for i := range routes {
		if r := &routes[i]; r.Request == v.Type() && r.Reply == reply && (r.kind == "" || string(r.kind) == v.FieldByName("Kind").String()) {
			return r
		}
	}
	return nil
}

// Connect sets the fields of a request that cannot be sent: its output, its progress and its temporary folder. Any
// of them may be zero.
func (r *Route) Connect(request any, output io.Writer, progress Progress, tempDir string) {
	for i, value := range [...]any{output, progress, tempDir} {
		if r.connected[i] != nil && value != nil {
			reflect.ValueOf(request).Elem().FieldByIndex(r.connected[i]).Set(reflect.ValueOf(value))
		}
	}
}

// Connections returns what Connect would set.
func Connections(request any) (output io.Writer, progress Progress) {
	v := reflect.ValueOf(request)
	if f := v.FieldByName("Output"); f.IsValid() {
		output, _ = f.Interface().(io.Writer)
	}
	if f := v.FieldByName("Progress"); f.IsValid() {
		progress, _ = f.Interface().(Progress)
	}
	return output, progress
}

// A RepeatedReply answers a retried write whose first reply the service no longer has.
type RepeatedReply struct {
	Version  store.Version `json:"version"`
	Repeated bool          `json:"repeated"`
	IDs      *IDRange      `json:"ids,omitempty"` // of rows added to a replay buffer
}

// Repeated describes a write by its receipt.
func Repeated(r store.Receipt) *RepeatedReply {
	reply := &RepeatedReply{Version: r.Version, Repeated: true}
	switch len(r.Numbers) {
	case 1:
		reply.Version = store.Version(r.Numbers[0])
	case 2:
		reply.IDs = &IDRange{r.Numbers[0], r.Numbers[1]}
	}
	return reply
}
