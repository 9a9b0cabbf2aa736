package ops

import (
	"context"
	"errors"
	"fmt"

	"github.com/ladle/ladle/store"
)

// InspectRequest asks how one object, or all, are stored.
type InspectRequest struct {
	At   string
	Name string // empty for every object, removed ones too
	// Brief gives only the name, kind, change and bytes of the version's own objects, however long the history is.
	Brief bool
}

// SkipsSurvey reports that the request does not look at which versions are in use.
func (r InspectRequest) SkipsSurvey() bool { return r.Brief }

// InspectReply describes the file and the objects asked for.
type InspectReply struct {
	Version     store.Version `json:"version"`
	Format      int           `json:"format"`
	FileBytes   int64         `json:"file_bytes"`
	FreeBytes   int64         `json:"free_bytes"`
	StagedBytes int64         `json:"staged_bytes"`
	Objects     []Storage     `json:"objects"`
}

// Storage says how one object is stored.
type Storage struct {
	Name      string        `json:"name"`
	Kind      store.Kind    `json:"kind"` // empty if it does not exist at this version
	Changed   store.Version `json:"changed"`
	Seq       uint64        `json:"seq"`
	LogLength int           `json:"log_length"`
	// Bytes covers its manifest, log and chunks at this version, and OtherBytes
	// the chunks that only its other versions have.
	Bytes      int64   `json:"bytes"`
	OtherBytes int64   `json:"other_bytes"`
	Chunks     []Chunk `json:"chunks"`
}

// Chunk is one chunk that some version of an object has.
type Chunk struct {
	ID    uint64 `json:"id"`
	Bytes int64  `json:"bytes"`
	Used  bool   `json:"used"` // at this version
	// KeptBy has "head", "tag:NAME", "hold:NAME" and "snapshot:VERSION", or else "history".
	KeptBy []string `json:"kept_by"`
}

// Inspect describes storage.
func Inspect(ctx context.Context, call *Call, req InspectRequest) (*InspectReply, error) {
	snap, err := snapshot(call.DB, req.At)
	if err != nil {
		return nil, err
	}
	defer snap.Close()
	file, err := call.DB.Usage(ctx)
	if err != nil {
		return nil, err
	}
	reply := &InspectReply{
		Version: snap.Version(), Format: file.Format, Objects: []Storage{},
		FileBytes: file.Bytes, FreeBytes: file.FreeBytes, StagedBytes: file.StagedBytes,
	}
	if req.Brief {
		return reply, addSizes(ctx, reply, snap, req.Name)
	}
	if req.Name != "" {
		file.Names = []string{req.Name}
	}
	for _, name := range file.Names {
		u, err := snap.Inspect(ctx, name)
		if req.Name == "" && errors.Is(err, store.ErrNotFound) {
			continue // gc has left nothing of it but its name
		} else if err != nil {
			return nil, err
		}
		reply.Objects = append(reply.Objects, storageOf(u))
	}
	return reply, nil
}

// addSizes lists the objects of a version, or one of them, without looking at their history.
func addSizes(ctx context.Context, reply *InspectReply, snap *store.Snapshot, name string) error {
	infos, err := snap.List(ctx)
	for _, info := range infos {
		if name != "" && name != info.Name {
			continue
		}
		size, err := snap.Size(info)
		if err != nil && !errors.Is(err, store.ErrDiscarded) {
			return err
		}
		reply.Objects = append(reply.Objects, Storage{Name: info.Name, Kind: info.Kind, Changed: info.Changed, Bytes: size, Chunks: []Chunk{}})
	}
	return err
}

func storageOf(u store.Usage) Storage {
	s := Storage{Name: u.Name, Kind: u.Kind, Changed: u.Changed, Seq: u.Seq, LogLength: u.LogLength, Bytes: u.EntryBytes, Chunks: []Chunk{}}
	for _, c := range u.Chunks {
		var keepers []string
		if c.Head {
			keepers = append(keepers, "head")
		}
		for _, tag := range c.Tags {
			keepers = append(keepers, "tag:"+tag)
		}
		for _, hold := range c.Holds {
			keepers = append(keepers, "hold:"+hold)
		}
		for _, v := range c.Snapshots {
			keepers = append(keepers, fmt.Sprint("snapshot:", v))
		}
		if keepers == nil {
			keepers = []string{"history"}
		}
		if c.Used {
			s.Bytes += c.Size
		} else {
			s.OtherBytes += c.Size
		}
		s.Chunks = append(s.Chunks, Chunk{ID: c.ID, Bytes: c.Size, Used: c.Used, KeptBy: keepers})
	}
	return s
}
