package ops

import (
	"context"
	"errors"

	"github.com/ladle/ladle/store"
)

// CheckRequest asks for a check of the whole file. The objects at one version
// are also checked by their kinds.
type CheckRequest struct {
	At string
}

// CheckReply says what was read and what is wrong.
type CheckReply struct {
	OK       bool          `json:"ok"`
	Version  store.Version `json:"version"`
	Objects  int           `json:"objects"`
	Chunks   int           `json:"chunks"`
	Bytes    int64         `json:"bytes"`
	Problems []string      `json:"problems"`
}

// Check looks for damage. Finding some is a reply, not an error.
func Check(ctx context.Context, db *store.DB, req CheckRequest) (*CheckReply, error) {
	report, err := db.Check(ctx)
	reply := &CheckReply{Version: report.Version, Chunks: report.Chunks, Bytes: report.ChunkBytes, Problems: orEmpty(report.Problems)}
	if err == nil {
		err = checkObjects(ctx, db, req.At, reply)
	}
	if err != nil && !errors.Is(err, store.ErrDamaged) {
		return nil, err
	}
	if err != nil && len(reply.Problems) == 0 {
		reply.Problems = append(reply.Problems, err.Error())
	}
	reply.OK = len(reply.Problems) == 0
	return reply, nil
}

func checkObjects(ctx context.Context, db *store.DB, at string, reply *CheckReply) error {
	snap, err := snapshot(db, at)
	if err != nil {
		return err
	}
	defer snap.Close()
	infos, err := snap.List(ctx)
	reply.Version, reply.Objects = snap.Version(), len(infos)
	for _, info := range infos {
		k, ok := kinds[info.Kind]
		if !ok || info.Expired {
			continue
		}
		if err := k.check(ctx, snap, info.Name); errors.Is(err, store.ErrDamaged) {
			reply.Problems = append(reply.Problems, err.Error())
		} else if err != nil {
			return err
		}
	}
	return err
}
