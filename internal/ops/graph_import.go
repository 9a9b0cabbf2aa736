package ops

import (
	"context"
	"io"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/store"
)

// GraphImportRequest builds a graph from an edge list.
type GraphImportRequest struct {
	Name       string
	Input      io.Reader
	InputName  string
	Format     string
	Src, Dst   string
	Header     *bool // nil to detect it
	Separator  string
	IDs        string // "auto" or empty, "index" or "key"
	NumNodes   int64
	Undirected bool
	Overwrite  bool
	Message    string
	TempDir    string
	Progress   Progress
}

// GraphImportReply describes the new graph.
type GraphImportReply struct {
	Version   store.Version `json:"version"`
	Name      string        `json:"name"`
	Nodes     int64         `json:"nodes"`
	Edges     int64         `json:"edges"`
	IDs       string        `json:"ids"`
	IDsReason string        `json:"ids_reason,omitempty"`
	Notes     []string      `json:"notes"`
}

// GraphImport builds a graph as one version.
func GraphImport(ctx context.Context, db *store.DB, req GraphImportRequest) (*GraphImportReply, error) {
	ids, ok := map[string]graph.IDs{"": graph.AutoIDs, "auto": graph.AutoIDs, "index": graph.IndexIDs, "key": graph.KeyIDs}[req.IDs]
	if !ok {
		return nil, invalid("ids must be auto, index or key, not %q", req.IDs)
	}
	file := graph.FileOptions{Format: req.Format, Src: req.Src, Dst: req.Dst, Separator: req.Separator}
	if req.Header != nil {
		file.Header = map[bool]graph.Header{true: graph.HasHeader, false: graph.NoHeader}[*req.Header]
	}
	opts := graph.BuildOptions{IDs: ids, NumNodes: req.NumNodes, Undirected: req.Undirected, Overwrite: req.Overwrite, TempDir: req.TempDir}
	if req.Progress != nil {
		opts.Progress = func(p graph.Progress) { req.Progress(p.Phase, p.Done, p.Total) }
	}
	var built graph.Summary
	version, err := db.Update(ctx, req.Message, func(tx *store.Tx) (err error) {
		built, err = graph.Create(ctx, tx, req.Name, graph.FromReader(req.Input, req.InputName, file), opts)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &GraphImportReply{
		Version: version, Name: req.Name, Nodes: built.Nodes, Edges: built.Edges,
		IDs: idsName(built.Keyed), IDsReason: built.Reason, Notes: orEmpty(built.Notes),
	}, nil
}

func idsName(keyed bool) string {
	if keyed {
		return "key"
	}
	return "index"
}
