package ops

import (
	"context"
	"errors"
	"time"

	"github.com/ladle/ladle/store"
)

// LogRequest asks for the commits up to a version.
type LogRequest struct {
	At    string
	Name  string // only those that changed this object
	Limit int    // 0 for all
	// Versions asks for just these commits, in this order. Those that are not kept are left out.
	Versions    []store.Version
	Checkpoints bool // also names the checkpoints
}

// LogReply has the commits, newest first.
type LogReply struct {
	Version store.Version `json:"version"`
	Commits []Commit      `json:"commits"`
	// Checkpoints has the dicts of Version that are checkpoints, if they were asked for.
	Checkpoints []string `json:"checkpoints,omitempty"`
}

// Commit describes one version.
type Commit struct {
	Version      store.Version  `json:"version"`
	Time         time.Time      `json:"time"`
	Message      string         `json:"message"`
	Tags         []string       `json:"tags"`
	Changes      []Change       `json:"changes"`
	RolledBackTo *store.Version `json:"rolled_back_to,omitempty"`
}

// Change is one object's part in a commit.
type Change struct {
	Name   string       `json:"name"`
	Kind   store.Kind   `json:"kind"`
	Action store.Action `json:"action"`
}

// Log lists the commits.
func Log(ctx context.Context, call *Call, req LogRequest) (*LogReply, error) {
	snap, err := snapshot(call.DB, req.At)
	if err != nil {
		return nil, err
	}
	defer snap.Close()
	commits, err := req.commits(ctx, call.DB, snap)
	if err != nil {
		return nil, err
	}
	tags, err := call.DB.Tags()
	if err != nil {
		return nil, err
	}
	tagsOf := map[store.Version][]string{}
	for _, tag := range tags {
		tagsOf[tag.Version] = append(tagsOf[tag.Version], tag.Name)
	}
	reply := &LogReply{Version: snap.Version(), Commits: []Commit{}}
	for _, c := range commits {
		reply.Commits = append(reply.Commits, Commit{
			Version: c.Version, Time: c.Time.UTC(), Message: c.Message,
			Tags: orEmpty(tagsOf[c.Version]), Changes: changesOf(c), RolledBackTo: c.RolledBackTo,
		})
	}
	if req.Checkpoints {
		reply.Checkpoints, err = checkpointNames(ctx, snap)
	}
	return reply, err
}

func (req LogRequest) commits(ctx context.Context, db *store.DB, snap *store.Snapshot) (commits []store.Commit, err error) {
	if len(req.Versions) == 0 {
		return snap.Log(ctx, store.LogOptions{Name: req.Name, Limit: req.Limit})
	}
	if req.Name != "" || req.Limit != 0 {
		return nil, invalid("versions go with no name and no limit")
	}
	for _, v := range req.Versions {
		if v > snap.Version() {
			continue
		}
		then, err := db.SnapshotAt(v)
		if errors.Is(err, store.ErrDiscarded) {
			continue
		} else if err != nil {
			return nil, err
		}
		newest, err := then.Log(ctx, store.LogOptions{Limit: 1})
		then.Close()
		if err != nil {
			return nil, err
		}
		if len(newest) == 1 && newest[0].Version == v {
			commits = append(commits, newest[0])
		}
	}
	return commits, nil
}

// RollbackRequest asks for an older version's content as a new version.
type RollbackRequest struct {
	To      string
	Names   []string // empty for the whole file
	Message string
}

// RollbackReply has the new version.
type RollbackReply struct {
	Version      store.Version `json:"version"`
	RolledBackTo store.Version `json:"rolled_back_to"`
	Changes      []Change      `json:"changes"`
}

// Rollback restores an older version.
func Rollback(ctx context.Context, call *Call, req RollbackRequest) (*RollbackReply, error) {
	if req.To == "" {
		return nil, invalid("the version or tag to roll back to is empty")
	}
	to, err := call.DB.Resolve(req.To)
	if err != nil {
		return nil, err
	}
	commit, err := call.DB.Rollback(ctx, to, store.RollbackOptions{Names: req.Names, Message: req.Message, RetryKey: call.Retry})
	if err != nil {
		return nil, err
	}
	return &RollbackReply{Version: commit.Version, RolledBackTo: to, Changes: changesOf(commit)}, nil
}

func changesOf(c store.Commit) []Change {
	changes := []Change{}
	for _, change := range c.Changes {
		changes = append(changes, Change(change))
	}
	return changes
}
